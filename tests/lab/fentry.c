/* Attaches a BPF program to the entry of iterate_supers, and then calls sync, which leads there.
 * The program calls the helper bpf_user_rnd_u32. */
#include <err.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint32_t btf_id_of(const char *function)
{
	/* By kind, the words that follow a type: once, and for each of its members. */
	static const uint8_t once[32] = { [BTF_KIND_INT] = 1,
					  [BTF_KIND_ARRAY] = 3,
					  [BTF_KIND_VAR] = 1,
					  [BTF_KIND_DECL_TAG] = 1 };
	static const uint8_t each[32] = {
		[BTF_KIND_STRUCT] = 3,     [BTF_KIND_UNION] = 3,   [BTF_KIND_ENUM] = 2,
		[BTF_KIND_FUNC_PROTO] = 2, [BTF_KIND_DATASEC] = 3, [BTF_KIND_ENUM64] = 3
	};
	static union {
		struct btf_header header;
		uint32_t words[4 << 20];
	} btf;
	FILE *file = fopen("/sys/kernel/btf/vmlinux", "r");

	if (!file || !fread(&btf, 1, sizeof(btf), file))
		err(1, "reading the kernel's BTF");

	const char *names = (char *)&btf + btf.header.hdr_len + btf.header.str_off;
	const uint32_t *at = btf.words + (btf.header.hdr_len + btf.header.type_off) / 4;
	const uint32_t *end = at + btf.header.type_len / 4;

	for (uint32_t id = 1; at < end; id++) {
		size_t kind = BTF_INFO_KIND(at[1]), members = BTF_INFO_VLEN(at[1]);

		if (kind == BTF_KIND_FUNC && !strcmp(names + at[0], function))
			return id;
		at += 3 + once[kind] + each[kind] * members;
	}
	errx(1, "the kernel's BTF has no %s", function);
}

int main(void)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_prandom_u32 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr program, link;

	program.prog_type = BPF_PROG_TYPE_TRACING;
	program.expected_attach_type = BPF_TRACE_FENTRY;
	program.attach_btf_id = btf_id_of("iterate_supers");
	program.insns = (uintptr_t)code;
	program.insn_cnt = sizeof(code) / sizeof(*code);
	program.license = (uintptr_t) "Dual MIT/GPL";
	strcpy(program.prog_name, "on_sync");
	link.raw_tracepoint.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program));
	if (syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &link, sizeof(link)) < 0)
		err(1, "attaching the program");
	sync();
	return 1;
}
