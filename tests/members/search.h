/* A search for the numbers that lead code to all of its branches. It runs a pass many times. Each
 * time it repeats the numbers with which an earlier pass reached something new, and goes on from
 * there at random. Code that is built with -fsanitize-coverage=trace-cmp also tells it what a
 * number was compared with, and it tries that. The same program always gets the same numbers. */
#ifndef SEARCH_H
#define SEARCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each of the questions is a start of its own. The passes run in other processes, so that a crash
 * or an endless loop costs only one. */
void search(void (*pass)(long question), long questions);
/* Zeroed memory that those processes share. */
void *shared_memory(size_t size);

/* The rest is for a pass. */

uint64_t next_number(void);
unsigned below(size_t limit);
/* Go on from here in later passes. */
void mark_progress(void);
/* Whether the pass should end, since it has long found nothing new. */
bool is_pass_over(void);

#endif
