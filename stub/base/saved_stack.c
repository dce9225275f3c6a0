#include <kt/abi/stack.h>

#include "stub/base/frames.h"

#if KT_ARCH_SAVES_STACKS
size_t kt_stack_save(const struct kt_stack *stack, void *out, size_t room)
{
	const size_t header_size = KT_SAVED_WORDS * sizeof(uint32_t);
	uint8_t *bytes = (uint8_t *)out + header_size;

	if (!stack->exists || room < header_size)
		return 0;
	room = (room - header_size) & ~(size_t)7;

	size_t first = kt_stack_read(stack, bytes, stack->sp, stack->second_sp ? room / 2 : room);
	size_t second = stack->second_sp
				? kt_stack_read(stack, bytes + first, stack->second_sp, room / 2)
				: 0;
	const uint32_t header[KT_SAVED_WORDS] = {
		[KT_SAVED_FLAGS] = (stack->is_user ? KT_SAVED_USER : 0) |
				   (stack->is_interrupted ? KT_SAVED_INTERRUPTED : 0),
		[KT_SAVED_PC] = stack->pc,
		[KT_SAVED_SP] = stack->sp,
		[KT_SAVED_FP] = stack->fp,
		[KT_SAVED_LINK] = stack->link,
		[KT_SAVED_USER_PC] = stack->user_pc,
		[KT_SAVED_SECOND_SP] = stack->second_sp,
		[KT_SAVED_SIZES] = second << 16 | first,
	};
	size_t padding = (0 - first - second) % 8;

	__builtin_memcpy(out, header, header_size);
	__builtin_memset(bytes + first + second, 0, padding);
	return header_size + first + second + padding;
}
#endif
