/* The D compiler, and the kernel's verifier and runtime. An input is a script's text, and then
 * after a NUL some damage to what it compiles to. Only a damaged script may be refused. */
#include <stdlib.h>
#include <string.h>

#include "tests/unit/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t len = strnlen((const char *)data, size);

	rig_damage =
		kti_cursor_slice((struct kti_cursor){ .at = data, .left = size }, len + 1, size);

	const char *output = rig_run((const char *)data, len, NULL);

	if (!rig_damage.left &&
	    !strncmp(output, "refused: the verifier", strlen("refused: the verifier")))
		abort();
	return 0;
}
