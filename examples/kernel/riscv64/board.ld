ram_start = 0x80000000;
physical_offset = 0;
