/* Linux's table of symbols. The input is memory, with the tables at fixed places. */
#include "inspect/os/linux/boot/boot.h"
#include "tests/fuzz/host/harness.h"

static const char info[] = "SYMBOL(kallsyms_num_syms)=0\nSYMBOL(kallsyms_relative_base)=8\n"
			   "SYMBOL(kallsyms_offsets)=10\nSYMBOL(kallsyms_token_index)=80\n"
			   "SYMBOL(kallsyms_token_table)=280\nSYMBOL(kallsyms_names)=480\n"
			   "SYMBOL(_stext)=1000\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct kti_linux kernel = { .info = { .at = (const uint8_t *)info,
					      .left = sizeof(info) - 1 } };
	struct kti_program *program = &kernel.target.program;
	struct kti_symtab symtab = { 0 };
	struct bare bare;

	bare_program(&bare, data, size, program);
	if (kti_succeeded(kti_linux_read_kallsyms(program, &symtab)))
		KTI_EACH(symbol, &symtab.symbols)
			kti_symtab_at(&symtab, &program->arena, symbol->address + 1);
	kti_program_close(program);
	return 0;
}
