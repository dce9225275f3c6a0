#include "inspect/os/linux/bpf/bpf.h"

#include "inspect/model/view.h"
#include "inspect/os/linux/lib/enums.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/time/wall.h"

#define NS_PER_SECOND 1000000000
#define MAX_FUNCTIONS 1024 /* the verifier allows a program 256 */
#define MAX_MAPS 4096      /* and 64 maps, to which more can be bound */

static struct kti_iterator *by_id(struct kti_query *q, const char *variable, const char *tag)
{
	if (kti_check(q, kti_program_need_types(q->program)) &&
	    !kti_program_symbol(q->program, variable))
		kti_raise(q, KTI_ENOTFOUND, "this kernel was built without the bpf system call");

	struct kti_object ids = kti_global(q, variable, "struct idr");

	/* An IDR's flags are never 0, so this tells an empty one from a wiped one. */
	kti_linux_read_intact(q, ids, "idr_rt.xa_flags");
	return kti_radix(q, kti_member(q, ids, "idr_rt"), kti_struct_at(q, tag, 0).type);
}

struct kti_iterator *kti_linux_bpf_programs(struct kti_query *q)
{
	return kti_named(by_id(q, "prog_idr", "bpf_prog"), "the BPF programs");
}

struct kti_iterator *kti_linux_bpf_maps(struct kti_query *q)
{
	return kti_named(by_id(q, "map_idr", "bpf_map"), "the BPF maps");
}

static const char *type_of(struct kti_query *q, struct kti_rows *out, struct kti_object member,
			   const char *prefix)
{
	return kti_linux_enum_word(q, &out->arena, member.type, kti_read(q, member, ""), prefix);
}

/* False, with an error, if the object is not the one that was given that id. */
static bool has_id(struct kti_query *q, struct kti_object object, const char *path, uint64_t id)
{
	if (kti_read(q, object, path) != id)
		kti_raise(q, KTI_ECORRUPT, "the object with id %" PRIu64 " is corrupt", id);
	return !q->error;
}

/* ---- Programs */

static const char *tag_of(struct kti_query *q, struct kti_arena *arena, struct kti_object program)
{
	struct kti_object tag = kti_member(q, program, "tag");
	struct kti_cursor bytes = kti_read_from(q, tag, kti_sizeof(q, tag));
	const char *text = "";

	for (size_t i = 0; i < bytes.left; i++)
		text = kti_arena_format(arena, "%s%02x", text, bytes.at[i]);
	return text;
}

static struct kti_iterator *listed(struct kti_query *q, struct kti_object aux, const char *array,
				   const char *count, uint64_t most)
{
	uint64_t length = kti_read(q, aux, count);

	if (length > most)
		kti_raise(q, KTI_ECORRUPT, "its %s is corrupt", count);
	return kti_targets(q, kti_elements(q, kti_member(q, aux, array), length));
}

/* The functions of a program that has several are compiled one by one. */
static uint64_t jited_size(struct kti_query *q, struct kti_object program, struct kti_object aux)
{
	uint64_t size = 0;

	KTI_FOR(q, function, listed(q, aux, "func", "func_cnt", MAX_FUNCTIONS))
		size += kti_read(q, function, "jited_len");
	return size ? size : kti_read(q, program, "jited_len");
}

static struct kti_value *map_ids(struct kti_query *q, struct kti_arena *arena,
				 struct kti_object aux)
{
	struct kti_value *ids = kti_value_list(arena);

	KTI_FOR(q, map, listed(q, aux, "used_maps", "used_map_cnt", MAX_MAPS)) {
		uint64_t id = kti_read(q, map, "id");

		if (!q->error)
			kti_put(ids, NULL, KTI_UNSIGNED, id);
	}
	return ids;
}

static int64_t loaded_at(struct kti_query *q, struct kti_object aux)
{
	struct kti_wall_clock boot = kti_linux_wall_clock(q, KTI_LINUX_BOOTTIME);
	int64_t ns = kti_wall_time(&boot, (int64_t)kti_read(q, aux, "load_time"));

	return ns < 0 ? KTI_UNKNOWN : ns / NS_PER_SECOND;
}

static void list_programs(struct kti_query *q, struct kti_rows *out)
{
	KTI_FOR(q, program, kti_linux_bpf_programs(q)) {
		struct kti_object aux = kti_follow(q, program, "aux");
		bool is_jited = kti_read(q, program, "jited");

		if (!has_id(q, aux, "id", KTI_KEY(program)))
			continue;
		KTI_CELL(out, "id", KTI_KEY(program));
		KTI_CELL(out, "type",
			 type_of(q, out, kti_member(q, program, "type"), "BPF_PROG_TYPE_"));
		KTI_CELL(out, "name", kti_linux_read_name(q, aux, "name"));
		KTI_CELL(out, "tag", tag_of(q, &out->arena, program));
		KTI_CELL(out, "instructions", kti_read(q, program, "len"));
		if (is_jited) {
			KTI_CELL(out, "size", jited_size(q, program, aux));
			KTI_CELL(out, "address", kti_read(q, program, "bpf_func"));
		}
		KTI_CELL(out, "loaded_at", loaded_at(q, aux));
		KTI_CELL(out, "uid", kti_read(q, aux, "user.uid.val"));
		KTI_CELL(out, "maps", map_ids(q, &out->arena, aux));
		if (kti_has(aux, "attach_func_name") && kti_read(q, aux, "attach_func_name"))
			KTI_CELL(out, "hook", kti_linux_read_name(q, aux, "attach_func_name"));
		KTI_CELL(out, "program", program.address);
		kti_end_row(out);
	}
}

/* ---- Maps */

static void list_maps(struct kti_query *q, struct kti_rows *out)
{
	KTI_FOR(q, map, kti_linux_bpf_maps(q)) {
		if (!has_id(q, map, "id", KTI_KEY(map)))
			continue;
		KTI_CELL(out, "id", KTI_KEY(map));
		KTI_CELL(out, "type",
			 type_of(q, out, kti_member(q, map, "map_type"), "BPF_MAP_TYPE_"));
		KTI_CELL(out, "name", kti_linux_read_name(q, map, "name"));
		KTI_CELL(out, "key_size", kti_read(q, map, "key_size"));
		KTI_CELL(out, "value_size", kti_read(q, map, "value_size"));
		KTI_CELL(out, "max_entries", kti_read(q, map, "max_entries"));
		KTI_CELL(out, "flags", kti_read(q, map, "map_flags"));
		KTI_CELL(out, "address", map.address);
		kti_end_row(out);
	}
}

static const struct kti_view maps = {
	.name = "bpf",
	.columns = KTI_COLUMNS(
		{ "id", KTI_AS_NUMBER }, { "type", KTI_AS_TEXT }, { "name", KTI_AS_TEXT },
		{ "key_size", KTI_AS_BYTES, .title = "KEY" },
		{ "value_size", KTI_AS_BYTES, .title = "VALUE" }, { "max_entries", KTI_AS_NUMBER },
		{ "flags", KTI_AS_NUMBER, .json_only = true },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct bpf_map" }),
	.if_empty = "there are no BPF maps",
	.rows = list_maps,
};

static const struct kti_view programs = {
	.name = "bpf",
	.group = KTI_GROUP_SYSTEM,
	.summary = "the BPF programs that are loaded, by id",
	.details =
		"SIZE and ADDRESS are of the machine code, which an interpreted program lacks.\n",
	.options = KTI_OPTIONS({ "maps", KTI_FLAG, .help = "the maps instead", .view = &maps }),
	.columns = KTI_COLUMNS(
		{ "id", KTI_AS_NUMBER }, { "type", KTI_AS_TEXT }, { "name", KTI_AS_TEXT },
		{ "tag", KTI_AS_TEXT, .help = "a hash of its instructions, as in its symbol" },
		{ "size", KTI_AS_BYTES }, { "address", KTI_AS_ADDRESS },
		{ "loaded_at", KTI_AS_DATE, .title = "LOADED" },
		{ "uid", KTI_AS_NUMBER, .help = "who loaded it" },
		{ "instructions", KTI_AS_NUMBER, .json_only = true },
		{ "maps", KTI_AS_LIST, .help = "the ids of those that it uses", .json_only = true },
		{ "hook", KTI_AS_TEXT, .help = "the function that it was verified for, if any",
		  .json_only = true },
		{ "program", KTI_AS_ADDRESS, .help = "its struct bpf_prog", .json_only = true }),
	.if_empty = "no BPF program is loaded",
	.rows = list_programs,
};

const struct kti_subject kti_linux_bpf_subject = {
	.views = KTI_VIEWS(&programs),
	.walkers = KTI_WALKERS({ .name = "bpf_prog",
				 .summary = "the BPF programs that are loaded",
				 .yields = "bpf_prog",
				 .key = "id",
				 .brief = "type name=aux->name",
				 .all = kti_linux_bpf_programs },
			       { .name = "bpf_map",
				 .summary = "BPF's maps",
				 .yields = "bpf_map",
				 .key = "id",
				 .brief = "map_type name",
				 .all = kti_linux_bpf_maps }),
};
