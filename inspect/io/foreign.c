#include "inspect/io/foreign.h"

#include <ctype.h>
#include <string.h>

#include "inspect/io/magic.h"

#define LEAST_BASE64_WIDTH 60

static const char unpack[] = "unpack it, and name the core or the log that is in it";
static const char to_text[] = "save the log that is in it as plain text";
static const char vmlinuz[] = "a bootable Linux image (vmlinuz)";
static const char use_vmlinux[] =
	"it has no symbols, so use the vmlinux from the kernel's debug package";
static const char to_raw[] = "convert it with `qemu-img convert -O raw`";

static const struct kti_magic formats[] = {
	{ "a 7-Zip archive", 0, KTI_MAGIC("7z\xbc\xaf\x27\x1c"), unpack },
	{ "a RAR archive", 0, KTI_MAGIC("Rar!\x1a\7"), unpack },
	{ "a cabinet archive", 0, KTI_MAGIC("MSCF\0\0\0\0"), unpack },
	{ "compressed with lzop", 0, KTI_MAGIC("\x89LZO\0"), "unpack it first" },
	{ "compressed with lzip", 0, KTI_MAGIC("LZIP\1"), "unpack it first" },

	{ vmlinuz, 0x202, KTI_MAGIC("HdrS"), use_vmlinux },
	{ vmlinuz, 0x38, KTI_MAGIC("ARM\x64"), use_vmlinux },
	{ vmlinuz, 0x38, KTI_MAGIC("RSC\5"), use_vmlinux },
	{ vmlinuz, 0x24, KTI_MAGIC("\x18\x28\x6f\1"), use_vmlinux },
	{ vmlinuz, 0x10008, KTI_MAGIC("S390EP"), use_vmlinux },
	{ vmlinuz, 0, KTI_MAGIC("MZ\0\0zimg"), use_vmlinux },

	{ "a Mach-O file", 0, KTI_MAGIC("\xcf\xfa\xed\xfe") },
	{ "a Mach-O file", 0, KTI_MAGIC("\xce\xfa\xed\xfe") },
	{ "a Mach-O file", 0, KTI_MAGIC("\xfe\xed\xfa\xcf") },
	{ "a Mach-O file", 0, KTI_MAGIC("\xfe\xed\xfa\xce") },
	{ "a universal Mach-O file or a Java class", 0, KTI_MAGIC("\xca\xfe\xba\xbe") },
	{ "a universal Mach-O file", 0, KTI_MAGIC("\xca\xfe\xba\xbf") },

	{ "a Windows or Breakpad minidump", 0, KTI_MAGIC("MDMP") },
	{ "a Windows crash dump", 0, KTI_MAGIC("PAGEDU64") },
	{ "a Windows crash dump", 0, KTI_MAGIC("PAGEDUMP") },
	{ "a FreeBSD minidump", 0, KTI_MAGIC("minidump FreeBSD"),
	  "name the core.txt.N or info.N that is beside it" },
	{ "an illumos crash dump", 0, KTI_MAGIC("\xed\xc8\xfe\xde"),
	  "save what mdb's ::msgbuf prints, and name that" },
	{ "QEMU's saved state", 0, KTI_MAGIC("QEVM\0"), "take a dump with `dump-guest-memory`" },
	{ "libvirt's saved state", 0, KTI_MAGIC("LibvirtQemud"),
	  "take a dump with `virsh dump --memory-only`" },
	{ "a LiME memory image", 0, KTI_MAGIC("EMiL\1") },
	{ "a systemd journal", 0, KTI_MAGIC("LPKSHHRH"), "pipe in `journalctl -k --file FILE`" },

	{ "a PDF document", 0, KTI_MAGIC("%PDF-"), to_text },
	{ "an Office document", 0, KTI_MAGIC("\xd0\xcf\x11\xe0"), to_text },
	{ "a PNG image", 0, KTI_MAGIC("\x89PNG"), to_text },
	{ "a JPEG image", 0, KTI_MAGIC("\xff\xd8\xff"), to_text },
	{ "a GIF image", 0, KTI_MAGIC("GIF87a"), to_text },
	{ "a GIF image", 0, KTI_MAGIC("GIF89a"), to_text },
	{ "a TIFF image", 0, KTI_MAGIC("II*\0"), to_text },
	{ "a TIFF image", 0, KTI_MAGIC("MM\0*"), to_text },
	{ "a PPM image", 0, KTI_MAGIC("P6\n"), to_text },
	{ "a WebP image", 8, KTI_MAGIC("WEBPVP8"), to_text },
	{ "a HEIF image", 4, KTI_MAGIC("ftypheic"), to_text },
	{ "a binary property list", 0, KTI_MAGIC("bplist00") },
	{ "an SQLite database", 0, KTI_MAGIC("SQLite format 3\0") },
	{ 0 },
};

/* A magic number of two bytes can also begin a text. */
static const struct kti_magic short_formats[] = {
	{ "a PE program or an EFI boot image", 0, KTI_MAGIC("MZ") },
	{ 0 },
};

static const struct kti_magic disks[] = {
	{ "a qcow2 disk image", 0, KTI_MAGIC("QFI\xfb"), to_raw },
	{ "a VMDK disk image", 0, KTI_MAGIC("KDMV"), to_raw },
	{ "a VHDX disk image", 0, KTI_MAGIC("vhdxfile"), to_raw },
	{ "an ISO 9660 image", 0x8001, KTI_MAGIC("CD001\1"), unpack },
	{ 0 },
};

static struct kti_error *refuse(struct kti_cursor head, const struct kti_magic *list,
				const char *packing)
{
	const struct kti_magic *format = kti_find_magic(head, list);

	return format ? kti_error(KTI_EFAILED, "this is %s%s%s, which ktinspect does not read%s%s",
				  format->name, packing ? ", compressed with " : "",
				  packing ? packing : "", format->advice ? "; " : "",
				  format->advice ? format->advice : "")
		      : NULL;
}

/* Long lines of nothing but its alphabet, in both cases, as hex is not. */
static bool is_base64(struct kti_cursor head)
{
	bool has_upper = false, has_lower = false;
	size_t width = 0, widest = 0;

	for (const uint8_t *at = head.at; at < head.at + head.left; at++) {
		if (!isalnum(*at) && !(*at && strchr("+/=\r\n", *at)))
			return false;
		has_upper |= isupper(*at) != 0;
		has_lower |= islower(*at) != 0;
		width = *at == '\n' ? 0 : width + (*at != '=');
		widest = KTI_MAX(widest, width);
	}
	return has_upper && has_lower && widest >= LEAST_BASE64_WIDTH;
}

struct kti_error *kti_refuse_foreign(struct kti_cursor head, const char *packing)
{
	if (is_base64(head))
		return kti_error(
			KTI_EFAILED,
			"this is base64, which ktinspect does not read; decode it with `base64 -d`");
	KTI_TRY(refuse(head, formats, packing));
	return head.left && memchr(head.at, 0, KTI_MIN(head.left, 64))
		       ? refuse(head, short_formats, packing)
		       : NULL;
}

struct kti_error *kti_refuse_foreign_disk(struct kti_cursor head)
{
	return refuse(head, disks, NULL);
}
