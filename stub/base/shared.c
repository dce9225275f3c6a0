/* Where facilities meet without linking each other in. */
#include "stub/base/clock.h"
#include "stub/base/dump_buffer.h"
#include "stub/base/lock.h"
#include "stub/base/probed.h"
#include "stub/base/reports.h"

atomic_uint kt_locks_wanted;
void (*kt_forgive_stop)(uint64_t ns);
void (*_Atomic kt_each_report)(kt_report_visitor *visit, void *arg);
void (*kt_event_probe)(const struct kt_trace_site *site, const uint64_t *args, uintptr_t frame);
bool (*kt_end_if_deserted)(uint64_t silent_ns);
uintptr_t (*kt_undo_return_probe)(uintptr_t address);
const void *kt_dump_buffer;
