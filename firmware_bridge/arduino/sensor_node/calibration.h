// What to change for your machine. docs/wiring.md shows how to measure each figure.
#pragma once

// Set a sensor to false if it is not fitted: its value is then never sent.
constexpr bool HAS_SPEED = true;
constexpr bool HAS_FAN = true;
constexpr bool HAS_FEED = true;
constexpr bool HAS_HEADER = true;

constexpr float SPEED_PULSES_PER_METRE = 20.0;
constexpr float FAN_PULSES_PER_TURN = 2.0;

// Two measured points for each analogue sensor: volts, value, volts, value.
struct Line {
  float volts1, value1, volts2, value2;
};
constexpr Line FEED_KG_PER_S = {0.5, 0.0, 4.5, 10.0};
constexpr Line HEADER_MM = {0.5, 0.0, 4.5, 1000.0};

// Outside these, a wire is broken or shorted, and the value is left out of the line.
constexpr float LOWEST_VOLTS = 0.25;
constexpr float HIGHEST_VOLTS = 4.75;

// An edge sooner than this after the last is electrical noise. It caps pulses at 2,000 a second.
constexpr unsigned long SHORTEST_PERIOD_US = 500;
// With no pulse for this long, the shaft stands still.
constexpr unsigned long LONGEST_PERIOD_US = 2000000;
