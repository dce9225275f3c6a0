/* A breakpoint in the code that handles breakpoints would trap for ever. Each file of that code
 * says KT_STUB_CODE, which lists its text in the section kt_stub_code, with no help from a linker
 * script. The compiler emits the file's functions in subsection 0, between the two labels. */
#ifndef KT_REMOTE_CODE_H
#define KT_REMOTE_CODE_H

#include <stdint.h>

struct kt_code {
	uintptr_t start, end;
};

#if __SIZEOF_POINTER__ == 8
#define KT_CODE_WORDS ".balign 8; .quad"
#else
#define KT_CODE_WORDS ".balign 4; .long"
#endif

/* clang-format off */
#define KT_STUB_CODE __asm__( \
	".pushsection .text\n.Lkt_start:\n.subsection 1\n.Lkt_end:\n.popsection\n" \
	".pushsection kt_stub_code, \"aw\"\n" KT_CODE_WORDS " .Lkt_start, .Lkt_end\n.popsection")
/* clang-format on */

#endif
