/* The machine and its boot line, from the kernel's copies of what the firmware told it. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/model/system.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/linux.h"

#define MAX_CMDLINE (1 << 16) /* with what bootconfig adds */

/* A string of DMI without its padding, or "". */
static const char *dmi(struct kti_query *q, const char *field)
{
	if (!kti_program_symbol(q->program, "dmi_ident"))
		return "";

	struct kti_object pointer =
		kti_element(q, kti_global(q, "dmi_ident", "char *[]"), kti_constant(q, field));
	const char *text = kti_read(q, pointer, "") ? kti_read_text(q, pointer, "") : "";
	size_t len = strlen(text);

	while (len && text[len - 1] == ' ')
		len--;
	return kti_arena_text(q->arena, text, len);
}

static const char *join(struct kti_query *q, const char *first, const char *second)
{
	return kti_arena_format(q->arena, "%s%s%s", first, *first && *second ? " " : "", second);
}

/* The device tree's model, or else the first board that it is compatible with, or "". */
static const char *tree_model(struct kti_query *q)
{
	const char *compatible = "";

	if (!kti_program_symbol(q->program, "of_root"))
		return "";

	struct kti_object root =
		kti_follow(q, kti_global(q, "of_root", "struct device_node *"), "");

	if (!root.address)
		return "";
	KTI_FOR(q, property, kti_chain(q, kti_member(q, root, "properties"), "property", "next")) {
		const char *name = kti_read_text(q, property, "name");
		bool is_model = !strcmp(name, "model");

		if (is_model || !strcmp(name, "compatible"))
			compatible = kti_read_string(q, kti_read(q, property, "value"),
						     KTI_MIN(kti_read(q, property, "length"), 256));
		if (is_model)
			break;
	}
	return compatible;
}

/* For a hypervisor that the kernel has no code for, or does not note. */
static const char *hypervisor_of(const char *hardware)
{
	static const char *const makers[][2] = {
		{ "QEMU ", "qemu" },
		{ "VMware", "vmware" },
		{ "Microsoft Corporation Virtual Machine", "ms_hyperv" },
		{ "Xen ", "xen" },
		{ "innotek GmbH VirtualBox", "virtualbox" },
		{ "Parallels", "parallels" },
		{ "Red Hat KVM", "kvm" },
	};

	for (size_t i = 0; i < KTI_COUNT(makers); i++)
		if (kti_after(hardware, makers[i][0]))
			return makers[i][1];
	return NULL;
}

static const char *read_cmdline(struct kti_query *q)
{
	uint64_t address =
		kti_linux_read_intact(q, kti_global(q, "saved_command_line", "char *"), "");
	const char *text = kti_read_string(q, address, MAX_CMDLINE);

	if (!*text)
		kti_linux_check_page(q, address, "the boot line");
	return text;
}

/* NULL for a text that is empty or could not be read. */
static const char *if_read(struct kti_query *q, const char *text, const char *what)
{
	return kti_survive(q, "%s", what) && *text ? text : NULL;
}

static void describe(struct kti_query *q, struct kti_system *system)
{
	const struct kti_linux_arch *arch = kti_linux_of(q->program)->arch;

	if (!kti_check(q, kti_program_need_types(q->program)))
		return;
	system->version =
		if_read(q,
			kti_read_text(q, kti_global(q, "init_uts_ns", "struct uts_namespace"),
				      "name.version"),
			"the kernel's version");

	const char *cmdline = read_cmdline(q);

	system->cmdline = kti_survive(q, "the boot line") ? cmdline : NULL;

	const char *hardware = join(q, dmi(q, "DMI_SYS_VENDOR"), dmi(q, "DMI_PRODUCT_NAME"));

	system->hardware = if_read(q, *hardware ? hardware : tree_model(q), "the hardware's name");
	system->firmware =
		if_read(q,
			join(q, join(q, dmi(q, "DMI_BIOS_VENDOR"), dmi(q, "DMI_BIOS_VERSION")),
			     dmi(q, "DMI_BIOS_DATE")),
			"the firmware's name");
	if (system->hardware)
		system->hypervisor = hypervisor_of(system->hardware);
	if (arch->describe_cpu)
		arch->describe_cpu(q, system);
}

const struct kti_subject kti_linux_machine_subject = { .system = describe };
