/* The nRF51822 of a BBC micro:bit. The last kilobyte of RAM is left alone at start-up. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 256K
  RAM : ORIGIN = 0x20000000, LENGTH = 15K
}
RETAINED = ORIGIN(RAM) + LENGTH(RAM);
