/* What ktinspect needs to read a running kernel as it does a core. */
#ifndef KT_PANIC_SERVICES_H
#define KT_PANIC_SERVICES_H

void kt_publish_core_services(void);

#endif
