"""Defines the PMD-USB's commands and units, except for commands that write its calibration."""

import struct

CHANNELS = ("PCIE1", "PCIE2", "EPS1", "EPS2")

START_BAUD = 115_200
EVERY_BAUD = (115_200, 230_400, 460_800, 921_600, 1_500_000, 2_000_000)
BITS_PER_BYTE = 10

IDENTIFY = b"\x01"  # the one command that means the same to a PMD2
READ_VALUES = b"\x03"
READ_CONFIG = b"\x04"
START_STREAM = b"\x07\x01\x02\xff"  # two-byte timestamps, every channel
STOP_STREAM = b"\x07\x00\x00\x00"

VENDOR = 0xEE
PMD_USB, PMD2, PMD2X = 0x0A, 0x15, 0x17

VOLTS_PER_COUNT = 0.007568
AMPS_PER_COUNT = 0.0488
FULL_SCALE_COUNT = 2047
VOLTS_PER_VALUE = 0.01
AMPS_PER_VALUE = 0.1

FRAME_BYTES = 18
NOMINAL_TICKS_PER_US = 3.0
TIMESTAMP_WRAP = 1 << 16


def set_baud(baud: int) -> bytes:
    no_parity, eight_bits, one_stop_bit = 2, 0, 0
    return struct.pack("<B4I", 0x08, baud, no_parity, eight_bits, one_stop_bit)


def config_bytes(firmware: int) -> int:
    return 26 if firmware < 6 else 34


def byte_us(baud: int) -> float:
    return BITS_PER_BYTE * 1e6 / baud


def frames_per_second(baud: int) -> float:
    """Returns a little less than the wire could carry, as recordings of a real meter show."""
    usual = {115_200: 625.0, 230_400: 1240.0, 460_800: 2450.0, 921_600: 4800.0}
    return usual.get(baud, 0.9e6 / (FRAME_BYTES * byte_us(baud)))
