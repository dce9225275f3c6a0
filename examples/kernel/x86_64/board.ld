/* Also in x86.h. */
ram_start = 0xffffffff80000000;
physical_offset = ram_start;
