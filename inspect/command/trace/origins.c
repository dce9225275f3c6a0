#include "inspect/command/trace/origins.h"

#include <string.h>
#include <unistd.h>

void kti_origins_take(struct kti_call *call, struct kti_origins *origins)
{
	for (; call->word_count; call->words++, call->word_count--) {
		const char *word = *call->words;

		if (*word == '-' || (access(word, F_OK) && !strpbrk(word, "/:.")))
			return;
		*KTI_PUSH(&call->arena, &origins->paths) = word;
	}
}

/* The images that the user named may be those of another target. */
static struct kti_error *open_target(struct kti_call *call, const char *path,
				     struct kti_target **target)
{
	struct kti_open_options options = { .report = call->report };

	if (call->images)
		options.images = *call->images;
	options.images.force = false;
	if (options.images.path_count && kti_succeeded(kti_target_open(path, &options, target)))
		return NULL;
	options.images.path_count = 0;
	return kti_target_open(path, &options, target);
}

static struct kti_error *add_origin(struct kti_call *call, struct kti_origins *origins,
				    struct kti_origin wanted, const struct kti_subject *tracer)
{
	struct kti_origin *origin = KTI_NEW(&call->arena, struct kti_origin);

	*origin = wanted;

	struct kti_error *err =
		KTI_ASK(origin->target, &call->arena, tracer->trace, &origin->trace);

	origin->name = origin->trace.origin ? origin->trace.origin : origin->path;
	if (origin->trace.instances.count)
		*KTI_PUSH(&call->arena, &origins->all) = origin;
	else if (origin->trace.close)
		origin->trace.close(&origin->trace);
	return err;
}

static struct kti_error *add_target(struct kti_call *call, struct kti_origins *origins,
				    struct kti_origin wanted)
{
	struct kti_error *err = NULL;
	size_t before = origins->all.count;

	if (!KTI_OFFER(wanted.target, trace) || !wanted.target->program.arch)
		return kti_error(KTI_EFAILED, "%s has no trace", wanted.path);
	KTI_EACH_SUBJECT(subject, wanted.target, trace)
		kti_fail(&err, add_origin(call, origins, wanted, *subject));
	if (origins->paths.count)
		err = kti_error_wrap(err, "%s", wanted.path);
	if (origins->all.count == before)
		return err ? err
			   : kti_error(KTI_ENOTFOUND, "the trace of %s has no instance",
				       wanted.path);
	kti_report_damage(call->report, err);
	return NULL;
}

struct kti_error *kti_origins_open(struct kti_call *call, struct kti_origins *origins,
				   const struct kti_trace *wishes)
{
	struct kti_target *target = call->target;
	struct kti_origin wanted = { .path = target->name ? target->name : target->file.path,
				     .target = target,
				     .trace = *wishes };

	KTI_TRY(add_target(call, origins, wanted));
	KTI_EACH(path, &origins->paths) {
		KTI_TRY(open_target(call, wanted.path = *path, &wanted.target));
		*KTI_PUSH(&call->arena, &origins->opened) = wanted.target;
		if (wanted.target->damage)
			kti_report_note(call->report, "%s: %s", *path, wanted.target->damage);
		KTI_TRY(add_target(call, origins, wanted));
	}
	return NULL;
}

void kti_origins_close(struct kti_origins *origins)
{
	KTI_EACH(origin, &origins->all)
		if ((*origin)->trace.close)
			(*origin)->trace.close(&(*origin)->trace);
	KTI_EACH(target, &origins->opened)
		kti_target_close(*target);
}
