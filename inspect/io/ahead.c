#include "inspect/io/ahead.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/thread.h"

#define JOBS 256
#define BATCH 8 /* jobs for each waking of the thread, which costs about as much as one does */

/* Whoever made a job BUSY owns it, and the caller owns it while it is FREE or DONE. */
enum state {
	FREE,
	WAITING,
	BUSY,
	DONE,
};

struct job {
	_Atomic enum state state;
	enum kti_codec codec;
	size_t packed_size;
};

struct kti_ahead {
	size_t size;
	struct kti_decoders decoders, callers_decoders;
	sem_t batches;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_closing;
	size_t offered;
	uint64_t keys[JOBS];
	struct job jobs[JOBS];
	struct kti_arena arena;
	uint8_t *bytes; /* for each job, its block and then its packed form */
};

static uint8_t *block_of(struct kti_ahead *ahead, size_t index)
{
	return ahead->bytes + 2 * index * ahead->size;
}

static bool move(struct job *job, enum state from, enum state to)
{
	return atomic_compare_exchange_strong(&job->state, &from, to);
}

static void unpack(struct kti_ahead *ahead, const struct kti_decoders *decoders, size_t index)
{
	struct job *job = &ahead->jobs[index];
	uint8_t *block = block_of(ahead, index);

	if (!move(job, WAITING, BUSY))
		return;

	struct kti_cursor packed = { .at = block + ahead->size, .left = job->packed_size };

	job->state =
		kti_decompress_with(decoders, job->codec, packed, block, ahead->size) ? DONE : FREE;
}

static void *work(void *arg)
{
	struct kti_ahead *ahead = arg;

	for (size_t next = 0; !ahead->is_closing;)
		if (!sem_wait(&ahead->batches))
			for (size_t i = 0; i < BATCH; i++)
				unpack(ahead, &ahead->decoders, next++ % JOBS);
	return NULL;
}

struct kti_ahead *kti_ahead_open(size_t size)
{
	struct kti_ahead *ahead = kti_alloc(1, sizeof(*ahead));

	ahead->bytes = kti_arena_alloc(&ahead->arena, JOBS, 2 * size);
	ahead->size = size;
	sem_init(&ahead->batches, 0, 0);
	ahead->has_thread = kti_thread_try(&ahead->thread, work, ahead);
	return ahead;
}

void kti_ahead_close(struct kti_ahead *ahead)
{
	if (!ahead)
		return;
	ahead->is_closing = true;
	sem_post(&ahead->batches);
	if (ahead->has_thread)
		pthread_join(ahead->thread, NULL);
	sem_destroy(&ahead->batches);
	kti_decoders_free(&ahead->decoders);
	kti_decoders_free(&ahead->callers_decoders);
	kti_arena_free(&ahead->arena);
	free(ahead);
}

/* Returns FREE or DONE if the job is now the caller's, and otherwise BUSY. */
static enum state recall(struct job *job)
{
	return move(job, WAITING, FREE) ? FREE : job->state;
}

/* The newest job with that key, or JOBS. */
static size_t find(const struct kti_ahead *ahead, uint64_t key)
{
	for (size_t back = 1; back <= KTI_MIN(ahead->offered, JOBS); back++)
		if (ahead->keys[(ahead->offered - back) % JOBS] == key)
			return (ahead->offered - back) % JOBS;
	return JOBS;
}

void kti_ahead_offer(struct kti_ahead *ahead, uint64_t key, enum kti_codec codec,
		     struct kti_cursor packed)
{
	size_t index = ahead->offered % JOBS;
	struct job *job = &ahead->jobs[index];

	if (!packed.left || packed.left > ahead->size || find(ahead, key) < JOBS ||
	    recall(job) == BUSY)
		return;
	job->state = FREE;
	kti_decoders_prepare(&ahead->decoders, codec);
	kti_decoders_prepare(&ahead->callers_decoders, codec);
	memcpy(block_of(ahead, index) + ahead->size, packed.at, packed.left);
	ahead->keys[index] = key;
	job->codec = codec;
	job->packed_size = packed.left;
	job->state = WAITING;
	if (++ahead->offered % BATCH == 0)
		sem_post(&ahead->batches);
}

bool kti_ahead_take(struct kti_ahead *ahead, uint64_t key, void *out)
{
	size_t index = ahead ? find(ahead, key) : JOBS;

	if (index == JOBS)
		return false;
	/* The caller has caught up with the thread, so they share the jobs that follow. */
	for (size_t next = 1; ahead->jobs[index].state == BUSY && next < BATCH; next++)
		unpack(ahead, &ahead->callers_decoders, (index + next) % JOBS);
	if (recall(&ahead->jobs[index]) != DONE)
		return false;
	memcpy(out, block_of(ahead, index), ahead->size);
	return true;
}
