/* How a Linux module lists its sites. Nothing here is for use on its own. */
#ifndef KT_MODULE_H
#define KT_MODULE_H

#include <kt/hosted.h>
#include <linux/moduleparam.h>

/* The kernel tells no one where a module's own sections are, but does list its parameters. These
 * have no file in sysfs, and cannot be set. */
extern const struct kernel_param_ops kt_site_ops_;

#define KT_LIST_SITE_(site, group) \
	module_param_cb(site, &kt_site_ops_, KT_IF_COMPILED_(site, group), 0)
#define KT_LIST_LOCAL_SITE_ KT_LIST_SITE_

#endif
