/* BPF's programs and maps. */
#ifndef KTI_LINUX_BPF_H
#define KTI_LINUX_BPF_H

#include "inspect/os/linux/linux.h"

/* Each struct bpf_prog or struct bpf_map that has an id, which is the key. A classic filter, such
 * as seccomp's, has none. */
struct kti_iterator *kti_linux_bpf_programs(struct kti_query *q);
struct kti_iterator *kti_linux_bpf_maps(struct kti_query *q);

#endif
