#include "stub/base/service.h"

struct kt_service *_Atomic kt_services;

void kt_service_publish(struct kt_service *service)
{
	if (atomic_exchange(&service->published, true))
		return;
	service->next = kt_services;
	while (!atomic_compare_exchange_weak(&kt_services, &service->next, service))
		continue;
}
