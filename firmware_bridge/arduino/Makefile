# Builds the sensor node with Debian's gcc-avr, avr-libc and arduino-core-avr.
# `make upload PORT=/dev/ttyUSB0` also needs avrdude. The Arduino IDE needs none of this.

ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
BUILD ?= build
PORT ?= /dev/ttyACM0

CORE := $(ARDUINO)/cores/arduino
PARTS := main.cpp abi.cpp HardwareSerial.cpp HardwareSerial0.cpp Print.cpp \
	hooks.c wiring.c wiring_analog.c wiring_digital.c WInterrupts.c
FLAGS := -mmcu=atmega328p -DF_CPU=16000000L -Os -ffunction-sections -fdata-sections \
	-I$(CORE) -I$(ARDUINO)/variants/standard
CXX_FLAGS := $(FLAGS) -std=gnu++11 -fno-exceptions -fno-threadsafe-statics

$(BUILD)/sensor_node.hex: $(BUILD)/sensor_node.elf
	avr-objcopy -O ihex -R .eeprom $< $@

$(BUILD)/sensor_node.elf: $(BUILD)/sensor_node.o $(PARTS:%=$(BUILD)/%.o)
	avr-gcc $(FLAGS) -Wl,--gc-sections $^ -lm -o $@

$(BUILD)/sensor_node.o: sensor_node/sensor_node.ino sensor_node/calibration.h | $(BUILD)
	avr-g++ $(CXX_FLAGS) -Wall -Wextra -Werror -x c++ -c $< -o $@

$(BUILD)/%.cpp.o: $(CORE)/%.cpp | $(BUILD)
	avr-g++ $(CXX_FLAGS) -c $< -o $@

$(BUILD)/%.c.o: $(CORE)/%.c | $(BUILD)
	avr-gcc $(FLAGS) -std=gnu11 -c $< -o $@

$(BUILD):
	mkdir -p $@

.PHONY: upload
upload: $(BUILD)/sensor_node.hex
	avrdude -p atmega328p -c arduino -b 115200 -P $(PORT) -U flash:w:$<:i
