/* A panic record as lines of text. See docs/formats.md.
 *
 * A line is the mark, then base64 of: u16 the record's id, u16 the line's number, the data, and a
 * u32 CRC-32 of those three. Numbers are little-endian. The last line is padded with zeros. */
#ifndef KT_ABI_ARMOUR_H
#define KT_ABI_ARMOUR_H

#define KT_ARMOUR_MARK "@KT1:"
#define KT_ARMOUR_ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
#define KT_ARMOUR_DATA_SIZE 46
#define KT_ARMOUR_RAW_SIZE (4 + KT_ARMOUR_DATA_SIZE + 4)
#define KT_ARMOUR_DIGITS 72 /* four for every three bytes */
#define KT_ARMOUR_MAX_LINES 65536

#endif
