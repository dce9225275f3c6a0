/* A module with events. Each number that is written to /dev/kt_example is traced. */
#include <kt/trace.h>
#include <linux/fs.h>
#include <linux/kernel.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

KT_TRACE_GROUP(example, 3, 1);

/* A flood of messages cannot push these out of an instance of their own. */
KT_TRACE_INSTANCE(lifetime, "lifetime", 64);
KT_TRACE_GROUP_IN(&lifetime, life, 3, 2);

static ssize_t receive(struct file *file, const char __user *text, size_t len, loff_t *offset)
{
	unsigned number;
	int error = kstrtouint_from_user(text, len, 10, &number);

	if (error) {
		KT_TRACE_ERROR(example, "error=%d", error);
		return error;
	}
	KT_TRACE(example, received, "message %u", number);
	return len;
}

static const struct file_operations operations = { .owner = THIS_MODULE, .write = receive };
static struct miscdevice device = { .minor = MISC_DYNAMIC_MINOR,
				    .name = "kt_example",
				    .fops = &operations };

static int __init load(void)
{
	KT_TRACE(life, loaded, "%s", KBUILD_MODNAME);
	return misc_register(&device);
}

static void __exit unload(void)
{
	misc_deregister(&device);
	KT_TRACE(life, unloaded, "%s", KBUILD_MODNAME);
	kt_trace_print_last(&lifetime, 2);
}

module_init(load);
module_exit(unload);

MODULE_DESCRIPTION("An example of libkt's tracer");
MODULE_LICENSE("Dual MIT/GPL");
