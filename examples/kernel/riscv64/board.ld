ram_start = 0x80000000;
physical_offset = 0;
ram_alias = 0x140000000;
