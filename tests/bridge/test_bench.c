// Runs the sensor node's binary in simavr, drives its pins, and prints what it sends.
// usage: test_bench FIRMWARE.elf PHASE...    where a phase is
//        SECONDS,SPEED_HZ,FAN_HZ,FEED_MILLIVOLTS,HEADER_MILLIVOLTS    or    hang

#include <simavr/avr_adc.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <string.h>

#define CLOCK_HZ 16000000

static void sent(avr_irq_t *irq, uint32_t character, void *unused) { putchar(character); }

static void quiet(avr_t *avr, const int level, const char *format, va_list arguments) {}

static void hang(avr_t *avr) {
  const uint8_t jump_to_itself[] = {0xFF, 0xCF};
  avr->pc = 0x7000;
  memcpy(avr->flash + avr->pc, jump_to_itself, sizeof jump_to_itself);
}

static void drive(avr_t *avr, const char *phase) {
  double seconds, hertz[2], next_edge[2];
  int millivolts[2];
  avr_irq_t *pins[2];
  sscanf(phase, "%lf,%lf,%lf,%d,%d", &seconds, hertz, hertz + 1, millivolts, millivolts + 1);
  for (int i = 0; i < 2; i++) {
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0 + i), millivolts[i]);
    pins[i] = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 2 + i);
    next_edge[i] = avr->cycle + CLOCK_HZ / 2 / hertz[i];
  }
  for (double end = avr->cycle + seconds * CLOCK_HZ; avr->cycle < end; avr_run(avr)) {
    for (int i = 0; i < 2; i++) {
      if (avr->cycle >= next_edge[i]) {
        avr_raise_irq(pins[i], !pins[i]->value);
        next_edge[i] += CLOCK_HZ / 2 / hertz[i];
      }
    }
  }
}

int main(int count, char **arguments) {
  static elf_firmware_t firmware;
  avr_global_logger_set(quiet);
  if (elf_read_firmware(arguments[1], &firmware)) return 1;
  avr_t *avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  avr->frequency = CLOCK_HZ;
  avr->vcc = avr->avcc = avr->aref = 5000;

  uint32_t no_flags = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), sent, 0);

  for (int i = 2; i < count; i++) {
    putchar('\f');  // marks where each phase's output begins
    if (strcmp(arguments[i], "hang") == 0) {
      hang(avr);
    } else {
      drive(avr, arguments[i]);
    }
  }
  return 0;
}
