// Cabwise sensor node for an Arduino Uno or Nano. Ten times a second it sends
//   $PCAB,speed=2.26,fan=1100,feed=4.50,header=150*HH
// A value that it cannot vouch for is left out, so that the cab says "no signal".

#include <Arduino.h>
#include <avr/wdt.h>
#include <util/atomic.h>

#include "calibration.h"

constexpr uint8_t SPEED_PIN = 2;
constexpr uint8_t FAN_PIN = 3;
constexpr uint8_t FEED_PIN = A0;
constexpr uint8_t HEADER_PIN = A1;
constexpr unsigned long BAUD = 115200;
constexpr unsigned long LINE_EVERY_MS = 100;
constexpr float VOLTS_PER_COUNT = 5.0 / 1024;

// Times whole periods. Counting pulses in 100 ms would give a slow wheel only a few steps.
class Tachometer {
 public:
  void edge() {
    const unsigned long now = micros();
    if (now - lastEdgeUs < SHORTEST_PERIOD_US) return;
    if (turning) {
      periods++;
    } else {
      firstEdgeUs = now;
      turning = true;
    }
    lastEdgeUs = now;
  }

  // Pulses a second since the last call, or NAN just after a reset, when it is too soon to tell.
  float hertz() {
    unsigned int count;
    unsigned long spanUs, quietUs;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
      count = periods;
      spanUs = lastEdgeUs - firstEdgeUs;
      quietUs = micros() - lastEdgeUs;
      periods = 0;
      firstEdgeUs = lastEdgeUs;
      if (quietUs > LONGEST_PERIOD_US) turning = false;
    }
    if (count > 0) {
      rate = 1e6 * count / spanUs;
    } else if (quietUs > LONGEST_PERIOD_US) {
      rate = 0;
    } else if (rate * quietUs > 1e6) {
      rate = 1e6 / quietUs;  // slowing down: it cannot be faster than this
    }
    return rate;
  }

 private:
  volatile unsigned long firstEdgeUs = 0, lastEdgeUs = 0;
  volatile unsigned int periods = 0;
  volatile bool turning = false;
  float rate = NAN;
};

// Averages all samples between two lines, which smooths out the machine's shaking.
class Gauge {
 public:
  Gauge(uint8_t pin, Line line) : pin(pin), line(line) {}

  void sample() {
    analogRead(pin);  // the first conversion after a change of pin still holds some of the last
    const int counts = analogRead(pin);
    const float volts = counts * VOLTS_PER_COUNT;
    faulty |= volts < LOWEST_VOLTS || volts > HIGHEST_VOLTS;
    sum += counts;
    samples++;
  }

  // NAN if any sample was out of bounds: a loose wire must not average to a likely value.
  float value() {
    const float volts = faulty || samples == 0 ? NAN : VOLTS_PER_COUNT * sum / samples;
    sum = samples = 0;
    faulty = false;
    const float slope = (line.value2 - line.value1) / (line.volts2 - line.volts1);
    const float value = line.value1 + slope * (volts - line.volts1);
    return value < 0 ? 0 : value;  // at rest, a sensor jitters about its zero
  }

 private:
  const uint8_t pin;
  const Line line;
  unsigned long sum = 0;
  unsigned int samples = 0;
  bool faulty = false;
};

// Sends one sentence, and keeps the NMEA checksum of what passes through.
class Sentence : public Print {
 public:
  Sentence() {
    Serial.write('$');
    print("PCAB");
  }

  void add(const char *name, float value, int decimals) {
    if (isnan(value)) return;
    print(',');
    print(name);
    print('=');
    print(value, decimals);
  }

  void finish() {
    Serial.print(checksum < 0x10 ? "*0" : "*");
    Serial.println(checksum, HEX);
  }

  size_t write(uint8_t character) override {
    checksum ^= character;
    return Serial.write(character);
  }

 private:
  uint8_t checksum = 0;
};

Tachometer wheel, fan;
Gauge feed(FEED_PIN, FEED_KG_PER_S), header(HEADER_PIN, HEADER_MM);
unsigned long lastLineMs = 0;

void setup() {
  MCUSR = 0;  // after a watchdog reset, this flag holds the timer at its shortest
  wdt_disable();
  wdt_enable(WDTO_1S);
  Serial.begin(BAUD);
  pinMode(SPEED_PIN, INPUT_PULLUP);
  pinMode(FAN_PIN, INPUT_PULLUP);
  attachInterrupt(digitalPinToInterrupt(SPEED_PIN), [] { wheel.edge(); }, FALLING);
  attachInterrupt(digitalPinToInterrupt(FAN_PIN), [] { fan.edge(); }, FALLING);
}

void loop() {
  if (HAS_FEED) feed.sample();
  if (HAS_HEADER) header.sample();
  if (millis() - lastLineMs < LINE_EVERY_MS) return;
  lastLineMs = millis();

  Sentence line;
  if (HAS_SPEED) line.add("speed", wheel.hertz() / SPEED_PULSES_PER_METRE * 3.6, 2);
  if (HAS_FAN) line.add("fan", fan.hertz() / FAN_PULSES_PER_TURN * 60, 0);
  if (HAS_FEED) line.add("feed", feed.value(), 2);
  if (HAS_HEADER) line.add("header", header.value(), 0);
  line.finish();
  wdt_reset();  // only a finished line proves that the node is alive
}
