/* Every section that libkt needs kept. Put `INCLUDE libkt.ld` among the writable data of your
 * SECTIONS, and link with -L and this folder, before -T. */
kt_stub_code : { KEEP(*(kt_stub_code)) }
kt_sysctls : { KEEP(*(kt_sysctls)) }
kt_trace_sites : { KEEP(*(kt_trace_sites)) }
kt_probe_jumps : { KEEP(*(kt_probe_jumps)) }
__patchable_function_entries : { KEEP(*(__patchable_function_entries)) }
