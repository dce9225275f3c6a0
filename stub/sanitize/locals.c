/* An instrumented frame begins with a red zone, in which the compiler leaves a mark and the address
 * of a text: "COUNT", and then " OFFSET SIZE LENGTH NAME" for each variable. */
#include "stub/sanitize/object.h"
#include "stub/sanitize/shadow.h"

#define FRAME_MARK 0x41b58ab3
#define LARGEST_FRAME 65536

static uintptr_t frame_of(uintptr_t address)
{
	uintptr_t at = address - address % kt_granule();

	while (address - at < LARGEST_FRAME && kt_shadow_at(at) != KT_POISON_STACK_LEFT)
		at -= kt_granule();
	while (kt_shadow_at(at - 1) == KT_POISON_STACK_LEFT)
		at -= kt_granule();
	return at;
}

/* It takes the space after the number too. */
static size_t take_number(uintptr_t *text)
{
	size_t number = 0;

	for (char digit; kt_port_read(&digit, (*text)++, 1) && digit >= '0' && digit <= '9';)
		number = number * 10 + (size_t)(digit - '0');
	return number;
}

bool kt_find_local(uintptr_t address, struct kt_object *object)
{
	uintptr_t frame = frame_of(address), header[2];
	size_t nearest = SIZE_MAX;

	if (kt_port_read(header, frame, sizeof(header)) < sizeof(header) || *header != FRAME_MARK)
		return false;

	uintptr_t text = header[1];

	for (size_t count = take_number(&text) % LARGEST_FRAME; count--;) {
		uintptr_t start = frame + take_number(&text);
		size_t size = take_number(&text), len = take_number(&text);
		size_t distance = kt_distance(address, start, size);

		if (len && distance < nearest) {
			nearest = distance;
			object->kind = KT_OBJECT_LOCAL;
			object->start = start;
			object->size = size;
			kt_copy_text(object->name,
				     len < sizeof(object->name) ? len + 1 : sizeof(object->name),
				     (const char *)text);
		}
		text += len + 1;
	}
	/* A name may end in ":LINE". */
	for (char *at = object->name; *at; at++)
		if (*at == ':')
			*at = '\0';
	return nearest != SIZE_MAX;
}
