/* What -fsanitize-coverage=trace-pc calls. */
#include "stub/sanitize/caller.h"
#include "stub/sanitize/coverage.h"

KT_ENTRY(void __sanitizer_cov_trace_pc(void)) /* NOLINT(bugprone-reserved-identifier) */
{
	kt_coverage_hit(KT_CALLER_PC);
}
