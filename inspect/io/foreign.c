#include "inspect/io/foreign.h"

#include <ctype.h>
#include <string.h>

#define MAGIC(text) text, sizeof(text) - 1
#define TAR_MAGIC_AT 257
#define LEAST_BASE64_WIDTH 60

struct format {
	size_t offset;
	const char *magic;
	size_t len;
	const char *name;
	const char *advice; /* may be NULL */
};

static const char unpack[] = "unpack it, and name the core or the log that is in it";
static const char to_text[] = "save the log that is in it as plain text";
static const char to_raw[] = "convert it with `qemu-img convert -O raw`";

static const struct format formats[] = {
	{ TAR_MAGIC_AT, MAGIC("ustar\0"), "a tar archive", unpack },
	{ TAR_MAGIC_AT, MAGIC("ustar  \0"), "a tar archive", unpack },
	{ 0, MAGIC("PK\3\4"), "a zip archive", unpack },
	{ 0, MAGIC("7z\xbc\xaf\x27\x1c"), "a 7-Zip archive", unpack },
	{ 0, MAGIC("Rar!\x1a\7"), "a RAR archive", unpack },
	{ 0, MAGIC("0707010"), "a cpio archive", unpack },
	{ 0, MAGIC("0707020"), "a cpio archive", unpack },
	{ 0, MAGIC("0707070"), "a cpio archive", unpack },
	{ 0, MAGIC("!<arch>\n"), "an ar archive or a Debian package", unpack },
	{ 0, MAGIC("\xed\xab\xee\xdb"), "an RPM package", unpack },
	{ 0, MAGIC("MSCF\0\0\0\0"), "a cabinet archive", unpack },
	{ 4, MAGIC("1AY&SY"), "compressed with bzip2", "unpack it first" },
	{ 0, MAGIC("\4\x22\x4d\x18"), "compressed with LZ4", "unpack it first" },
	{ 0, MAGIC("\x89LZO\0"), "compressed with lzop", "unpack it first" },
	{ 0, MAGIC("LZIP\1"), "compressed with lzip", "unpack it first" },

	{ 0, MAGIC("\xcf\xfa\xed\xfe"), "a Mach-O file", NULL },
	{ 0, MAGIC("\xce\xfa\xed\xfe"), "a Mach-O file", NULL },
	{ 0, MAGIC("\xfe\xed\xfa\xcf"), "a Mach-O file", NULL },
	{ 0, MAGIC("\xfe\xed\xfa\xce"), "a Mach-O file", NULL },
	{ 0, MAGIC("\xca\xfe\xba\xbe"), "a universal Mach-O file or a Java class", NULL },
	{ 0, MAGIC("\xca\xfe\xba\xbf"), "a universal Mach-O file", NULL },
	{ 0, MAGIC("MZ"), "a PE program or an EFI boot image", NULL },

	{ 0, MAGIC("MDMP"), "a Windows or Breakpad minidump", NULL },
	{ 0, MAGIC("PAGEDU64"), "a Windows crash dump", NULL },
	{ 0, MAGIC("PAGEDUMP"), "a Windows crash dump", NULL },
	{ 0, MAGIC("minidump FreeBSD"), "a FreeBSD minidump",
	  "name the core.txt.N or info.N that is beside it" },
	{ 0, MAGIC("\xed\xc8\xfe\xde"), "an illumos crash dump",
	  "save what mdb's ::msgbuf prints, and name that" },
	{ 0, MAGIC("QEVM\0"), "QEMU's saved state", "take a dump with `dump-guest-memory`" },
	{ 0, MAGIC("LibvirtQemud"), "libvirt's saved state",
	  "take a dump with `virsh dump --memory-only`" },
	{ 0, MAGIC("EMiL\1"), "a LiME memory image", NULL },
	{ 0, MAGIC("LPKSHHRH"), "a systemd journal", "pipe in `journalctl -k --file FILE`" },

	{ 0, MAGIC("%PDF-"), "a PDF document", to_text },
	{ 0, MAGIC("\xd0\xcf\x11\xe0"), "an Office document", to_text },
	{ 0, MAGIC("\x89PNG"), "a PNG image", to_text },
	{ 0, MAGIC("\xff\xd8\xff"), "a JPEG image", to_text },
	{ 0, MAGIC("GIF87a"), "a GIF image", to_text },
	{ 0, MAGIC("GIF89a"), "a GIF image", to_text },
	{ 0, MAGIC("II*\0"), "a TIFF image", to_text },
	{ 0, MAGIC("MM\0*"), "a TIFF image", to_text },
	{ 0, MAGIC("P6\n"), "a PPM image", to_text },
	{ 8, MAGIC("WEBPVP8"), "a WebP image", to_text },
	{ 4, MAGIC("ftypheic"), "a HEIF image", to_text },
	{ 0, MAGIC("bplist00"), "a binary property list", NULL },
	{ 0, MAGIC("SQLite format 3\0"), "an SQLite database", NULL },
};

static const struct format disks[] = {
	{ 0, MAGIC("QFI\xfb"), "a qcow2 disk image", to_raw },
	{ 0, MAGIC("KDMV"), "a VMDK disk image", to_raw },
	{ 0, MAGIC("vhdxfile"), "a VHDX disk image", to_raw },
	{ 0x8001, MAGIC("CD001\1"), "an ISO 9660 image", unpack },
};

static bool has_at(struct kti_cursor head, size_t offset, const char *magic, size_t len)
{
	return head.left >= offset + len && !memcmp(head.at + offset, magic, len);
}

/* A magic number of two bytes can also begin a text, which has no NUL so near its start. */
static bool is_format(struct kti_cursor head, const struct format *format)
{
	return has_at(head, format->offset, format->magic, format->len) &&
	       (format->len > 2 || memchr(head.at, 0, KTI_MIN(head.left, 64)));
}

static struct kti_error *refuse(struct kti_cursor head, const struct format *list, size_t count,
				const char *packing)
{
	for (const struct format *format = list; format < list + count; format++)
		if (is_format(head, format))
			return kti_error(KTI_EFAILED,
					 "this is %s%s%s, which ktinspect does not read%s%s",
					 format->name, packing ? ", compressed with " : "",
					 packing ? packing : "", format->advice ? "; " : "",
					 format->advice ? format->advice : "");
	return NULL;
}

/* FreeBSD's kernel writes a tar archive of a few texts, which reads as one. */
static bool is_textdump(struct kti_cursor head)
{
	static const char *const members[] = { "ddb.txt", "config.txt", "msgbuf.txt", "panic.txt",
					       "version.txt" };

	for (size_t i = 0; i < KTI_COUNT(members); i++)
		if (has_at(head, 0, members[i], strlen(members[i]) + 1))
			return true;
	return false;
}

/* apport keeps a core or a log as compressed base64 among its fields. */
static bool is_apport(struct kti_cursor head)
{
	return has_at(head, 0, MAGIC("ProblemType: ")) &&
	       (memmem(head.at, head.left, MAGIC(": base64\n")) ||
		has_at(head, 0, MAGIC("ProblemType: Crash\n")) ||
		has_at(head, 0, MAGIC("ProblemType: KernelCrash\n")));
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
	if (is_apport(head))
		return kti_error(
			KTI_EFAILED,
			"this is an apport report, which ktinspect does not read; `apport-unpack` takes out its core and its log");
	return is_textdump(head) ? NULL : refuse(head, formats, KTI_COUNT(formats), packing);
}

struct kti_error *kti_refuse_foreign_disk(struct kti_cursor head)
{
	return refuse(head, disks, KTI_COUNT(disks), NULL);
}
