/* Also in mode.h. */
ram_start = 0xc0000000;
physical_offset = ram_start;
ram_alias = ram_start - 1024M;
