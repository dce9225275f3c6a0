/* The MPS2's PSRAM. QEMU is told to look for the vectors where the text begins. */
ram_start = 0x21000000;
ram_size = 16M;
physical_offset = 0;
ram_alias = ram_start;
