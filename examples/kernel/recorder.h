/* The flight recorder: tracing, sampling, stackshots and corpses. */
#ifndef RECORDER_H
#define RECORDER_H

void recorder_init(unsigned cpus);

/* Use each kind of event, of trigger and of stackshot in a fixed way, and then panic. */
void recorder_tour(void);

#endif
