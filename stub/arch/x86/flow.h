/* The length of an instruction, and where it leads. */
#ifndef KT_STUB_ARCH_X86_FLOW_H
#define KT_STUB_ARCH_X86_FLOW_H

#include "stub/arch/flow.h"

#define LONGEST_INSTRUCTION 15

/* What follows each opcode, in the one-byte map and then in the 0F map:
 *
 *	.  nothing		m  ModRM		p  it is a prefix	x  the flow ends
 *	b  1 byte		B  ModRM and b		a  an address		r  it returns
 *	z  2 or 4 bytes		Z  ModRM and z		v  2, 4 or 8 bytes	e  3 bytes
 *	g  B for test, else m	G  Z for test, else m	f  m, and it may jump
 *	j  a short branch	J  a near branch	s  a short jump		S  a near jump
 *	c  a call		3  an opcode and m	4  an opcode and B	R  2 bytes, and r */
/* clang-format off */
static const char forms[] =
	"mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
	"pppppppppppppppp" "................" "xxxmppppzZbB...." "jjjjjjjjjjjjjjjj"
	"BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
	"BBRrxxBZe.Rrxbxr" "mmmmxxx.mmmmmmmm" "jjjjbbbbcSxs...." "p.pp..gG......mf"

	"mmmmx..r..xxxmxx" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" ".....rx.3x4xxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmxxmmmm"
	"JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmxBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx";
/* clang-format on */

/* The mode whose code is decoded. A test on the host sets it. */
#ifndef KT_X86_WORD
#define KT_X86_WORD __SIZEOF_POINTER__
#endif

static bool is_among(char form, const char *set)
{
	while (*set && *set != form)
		set++;
	return *set;
}

/* Outside long mode, REX is inc and dec, and the BCD, pusha and segment instructions exist. */
static char form_of(uint8_t opcode)
{
	if (KT_X86_WORD == 8)
		return forms[opcode];
	if (opcode >> 4 == 4 || opcode >> 1 == 0x30 ||
	    (opcode < 0x40 && opcode != 0x0f && forms[opcode] == 'x'))
		return '.';
	return forms[opcode];
}

/* With its SIB byte and its displacement. */
static unsigned modrm_size(const uint8_t *at)
{
	unsigned mode = *at >> 6, has_sib = mode != 3 && (*at & 7) == 4;
	bool has_no_base = !mode && (at[has_sib] & 7) == 5;

	return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

struct kt_flow kt_arch_flow(uintptr_t pc)
{
	uint8_t code[LONGEST_INSTRUCTION + 5] = { 0 }, *at = code;
	size_t readable = kt_port_read(code, pc, LONGEST_INSTRUCTION);
	unsigned operand = 4, address = KT_X86_WORD;

	for (; form_of(*at) == 'p'; at++) {
		operand = (*at & 0xf8) == 0x48 ? 8 : *at == 0x66 ? 2 : operand;
		address = *at == 0x67 ? KT_X86_WORD / 2 : address;
	}

	/* Addresses of 16 bits have another ModRM, and no compiler uses them. */
	char form = (char)(address == 2 ? 'x' : *at == 0x0f ? forms[256 + at[1]] : form_of(*at));

	at += 1 + (*at == 0x0f) + is_among(form, "34");

	unsigned extension = *at >> 3 & 7;

	if (is_among(form, "gG"))
		form = (extension > 1 ? "m" : form == 'g' ? "B" : "Z")[0];
	at += is_among(form, "mBZf34") ? modrm_size(at) : 0;

	unsigned immediate = is_among(form, "bB4js") ? 1
			     : is_among(form, "JSc") ? 4
			     : is_among(form, "zZ")  ? (operand == 2 ? 2 : 4)
			     : form == 'v'           ? operand
			     : form == 'a'           ? address
			     : form == 'e'           ? 3
			     : form == 'R'           ? 2
						     : 0;
	struct kt_flow flow = { KT_FLOW_GOES_ON, (unsigned)(at - code) + immediate, 0 };

	if (form == 'x' || flow.size > readable) {
		flow.kind = KT_FLOW_ENDS;
	} else if (is_among(form, "rR") || (form == 'f' && extension / 2 == 2)) {
		flow.kind = KT_FLOW_RETURNS;
	} else if (is_among(form, "jJsSc")) {
		int32_t offset = *at < 0x80 ? *at : *at - 0x100;

		if (immediate == 4)
			__builtin_memcpy(&offset, at, 4);
		flow.target = pc + flow.size + (uintptr_t)offset;
		flow.kind = form == 'c'            ? KT_FLOW_CALLS
			    : is_among(form, "sS") ? KT_FLOW_JUMPS
						   : KT_FLOW_BRANCHES;
	}
	return flow;
}

/* A trap leaves those on the stack. */
enum kt_trap_use kt_arch_trap_use(uintptr_t pc)
{
	(void)pc;
	return KT_TRAP_USES_NONE;
}

uintptr_t kt_arch_vector(unsigned index)
{
	static const uint8_t vectors[] = { 3, 1 }; /* #BP and #DB */
	const size_t gate_size = 2 * sizeof(uintptr_t);
	struct __attribute__((packed)) {
		uint16_t limit;
		uintptr_t base;
	} table;
	uint16_t gate[8] = { 0 };

	__asm__ volatile("sidt %0" : "=m"(table));
	if (index < KT_COUNT(vectors))
		kt_port_read(gate, table.base + vectors[index] * gate_size, gate_size);
	return (uintptr_t)(gate[0] | (uint64_t)gate[3] << 16 | (uint64_t)gate[4] << 32 |
			   (uint64_t)gate[5] << 48);
}

#endif
