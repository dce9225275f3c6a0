ram_start = 0x40000000;
physical_offset = 0;
