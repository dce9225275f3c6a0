/* /dev/kt, through which ktinspect reads the tracer's memory and no other. See kt/abi/anchor.h. */
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/kernel.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "ports/linux/linux.h"

/* Events hold the kernel's addresses, so the file's mode is not left to decide alone. A kernel
 * that is locked down refuses them as it does ftrace's, also to a file that is open already. */
static int open_device(struct inode *inode, struct file *file)
{
	return capable(CAP_SYS_ADMIN) ? security_locked_down(LOCKDOWN_TRACEFS) : -EPERM;
}

static ssize_t read_device(struct file *file, char __user *to, size_t len, loff_t *offset)
{
	unsigned long address = *offset < sizeof(kt_anchor) ? (unsigned long)&kt_anchor + *offset
							    : *offset | KT_DEVICE_TOP_BIT;
	size_t readable = kt_memory_readable(address);

	if (security_locked_down(LOCKDOWN_TRACEFS))
		return -EPERM;
	if (!readable)
		return *offset == sizeof(kt_anchor) ? 0 : -EIO;
	len = min(len, readable);
	if (copy_to_user(to, (void *)address, len))
		return -EFAULT;
	*offset += len;
	return len;
}

static int obey(char *args, size_t len)
{
	size_t first = strlen(args);
	uint32_t mask;

	if (!first || first == len)
		return -EINVAL;
	if (*args != KT_DEVICE_ENABLE)
		return kt_trace_service.run(args, len, NULL) ? -EBUSY : 0;
	if (kstrtou32(args + first + 1, 0, &mask))
		return -EINVAL;
	return kt_trace_enable(args + 1, mask) ? -ENOENT : 0;
}

/* The service expects to run alone. */
static ssize_t write_device(struct file *file, const char __user *from, size_t len, loff_t *offset)
{
	static DEFINE_MUTEX(writing);
	char *args = len > KT_SERVICE_MAX_ARGS ? ERR_PTR(-EINVAL) : memdup_user_nul(from, len);

	if (IS_ERR(args))
		return PTR_ERR(args);
	mutex_lock(&writing);

	int error = obey(args, len);

	mutex_unlock(&writing);
	kfree(args);
	return error ? error : (ssize_t)len;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = open_device,
	.read = read_device,
	.write = write_device,
};

struct miscdevice kt_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kt",
	.fops = &operations,
	.mode = 0600,
};
