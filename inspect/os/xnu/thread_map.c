/* Which process each thread of a trace belongs to, and what both are called. */
#include "inspect/os/xnu/trace.h"

enum event {
	NEW_THREAD = 0x07000004,
	EXEC = 0x07000008,
	NEW_THREADS_PROCESS = 0x07010004,
	EXEC_NAME = 0x07010008,
	THREAD_NAME = 0x07010010,
};

#define NO_PID UINT64_MAX

static struct kti_xnu_who *change(struct kti_xnu_reader *reader, struct kti_xnu_speaker *speaker)
{
	struct kti_xnu_who *who = KTI_NEW(reader->arena, struct kti_xnu_who);

	*who = *speaker->who;
	speaker->who = who;
	return who;
}

struct kti_xnu_speaker *kti_xnu_speaker(struct kti_xnu_reader *reader, uint64_t tid)
{
	struct kti_xnu_speaker *speaker = kti_map_get(&reader->speakers, NULL, tid);

	if (!speaker) {
		struct kti_xnu_who *who = KTI_NEW(reader->arena, struct kti_xnu_who);

		*who = (struct kti_xnu_who){ .tid = (int64_t)tid, .pid = KTI_UNKNOWN };
		speaker = KTI_NEW(reader->arena, struct kti_xnu_speaker);
		*speaker = (struct kti_xnu_speaker){ .who = who, .losses = UINT64_MAX };
		kti_map_add(&reader->speakers, NULL, tid, speaker);
	}
	if (speaker->losses != reader->losses)
		*speaker = (struct kti_xnu_speaker){ .who = speaker->who,
						     .losses = reader->losses,
						     .exec_pid = NO_PID };
	return speaker;
}

void kti_xnu_set_process(struct kti_xnu_reader *reader, struct kti_xnu_speaker *speaker,
			 int64_t pid, const char *process)
{
	struct kti_xnu_who *who = change(reader, speaker);

	who->pid = pid < 0 || pid > INT32_MAX ? KTI_UNKNOWN : pid;
	who->process = process && *process ? process : NULL;
}

void kti_xnu_reader_start(struct kti_xnu_reader *reader)
{
	const struct kti_xnu_shot *shot = reader->xnu->shot;

	KTI_EACH(mapped, &reader->xnu->kdebug.threads)
		kti_xnu_set_process(reader, kti_xnu_speaker(reader, mapped->tid), mapped->pid,
				    mapped->process);
	if (!shot)
		return;
	KTI_EACH(task, &shot->tasks) {
		KTI_EACH(thread, &(*task)->threads) {
			struct kti_xnu_who *who = change(
				reader, kti_xnu_speaker(reader, (uint64_t)(*thread)->shown.tid));

			who->space = &(*task)->space;
			who->name = (*thread)->shown.name == (*task)->name ? NULL
									   : (*thread)->shown.name;
			who->pid = who->pid < 0 ? (*task)->pid : who->pid;
			who->process = who->process ? who->process : (*task)->name;
		}
	}
}

void kti_xnu_reader_finish(struct kti_xnu_reader *reader)
{
	kti_map_free(&reader->speakers);
	kti_map_free(&reader->strings);
	kti_map_free(&reader->actions);
}

void kti_xnu_follow_threads(struct kti_xnu_reader *reader, struct kti_xnu_speaker *speaker,
			    const struct kti_kdebug_record *record, const char *text)
{
	struct kti_xnu_speaker *child;

	switch (KT_DEBUGID_EVENT(record->debugid)) {
	case NEW_THREAD:
		speaker->child = record->args[0];
		kti_xnu_set_process(reader, kti_xnu_speaker(reader, speaker->child),
				    (int64_t)record->args[1], NULL);
		break;
	case NEW_THREADS_PROCESS:
		if (speaker->child && (child = kti_xnu_speaker(reader, speaker->child)))
			kti_xnu_set_process(reader, child, child->who->pid, text);
		speaker->child = 0;
		break;
	case EXEC:
		speaker->exec_pid = record->args[0];
		break;
	case EXEC_NAME:
		/* After a spawn, the parent may be the thread that emits the exec record. */
		if (speaker->exec_pid != NO_PID &&
		    (speaker->who->pid < 0 || (uint64_t)speaker->who->pid == speaker->exec_pid))
			kti_xnu_set_process(reader, speaker, (int64_t)speaker->exec_pid, text);
		speaker->exec_pid = NO_PID;
		break;
	case THREAD_NAME:
		if (text && *text)
			change(reader, speaker)->name = text;
		break;
	default:
		break;
	}
}
