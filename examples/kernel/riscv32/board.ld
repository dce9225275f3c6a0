/* With no firmware the harts start at 0x80000000, so the text must begin there. */
ram_start = 0x80000000 - 2M;
physical_offset = 0;
ram_alias = ram_start;
