/* libkt.ld for a kernel whose start-up code copies its data from flash. Put `INCLUDE libkt-flash.ld`
 * straight after .data, and copy up to its end. REGION_ALIAS can give your regions these names. */
kt_stub_code : ALIGN_WITH_INPUT { KEEP(*(kt_stub_code)) } > RAM AT > FLASH
kt_sysctls : ALIGN_WITH_INPUT { KEEP(*(kt_sysctls)) } > RAM AT > FLASH
kt_trace_sites : ALIGN_WITH_INPUT { KEEP(*(kt_trace_sites)) } > RAM AT > FLASH
