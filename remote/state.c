/* Requests that read or change registers, memory and breakpoints. */
#include "remote/code.h"
#include "remote/request.h"

KT_STUB_CODE;

bool kt_request_select(struct kt_remote *server)
{
	return server->ops->select_thread(server->context, server->reg_thread);
}

static void put_reg(struct kt_remote *server, const struct kt_remote_reg *reg)
{
	uint8_t value[KT_REMOTE_MAX_REG_SIZE] = { 0 };

	if (server->ops->copy_reg(server->context, reg, value, false))
		kt_packet_put_hex(&server->reply, value, reg->size);
	else
		for (unsigned i = 0; i < reg->size; i++)
			kt_packet_put_text(&server->reply, "xx");
}

unsigned kt_request_regs_that_fit(const struct kt_remote *server)
{
	struct kt_remote_reg reg;
	size_t len = sizeof("$G#00");
	unsigned count = 0;

	/* The last reply may have been cut, and gdb rejects a longer one ever after. */
	if (server->has_erred)
		return 1;
	while (kt_remote_find_reg(server->machine, count, &reg) &&
	       (len += (size_t)2 * reg.size) <= server->reply.size)
		count++;
	return count;
}

enum kt_request_result kt_request_read_regs(struct kt_remote *server, struct kt_scan *args)
{
	unsigned count = kt_request_regs_that_fit(server);
	struct kt_remote_reg reg;

	if (!kt_scan_done(args) || !kt_request_select(server))
		return KT_REQUEST_ERROR;
	for (unsigned number = 0;
	     number < count && kt_remote_find_reg(server->machine, number, &reg); number++)
		put_reg(server, &reg);
	server->least_reply = 2 * server->machine->rows->size;
	return KT_REQUEST_DATA;
}

enum kt_request_result kt_request_read_reg(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_remote_reg reg;

	if (!kt_remote_find_reg(server->machine, kt_scan_number(args), &reg) ||
	    !kt_scan_done(args) || !kt_request_select(server))
		return KT_REQUEST_ERROR;
	put_reg(server, &reg);
	return KT_REQUEST_DATA;
}

enum kt_request_result kt_request_write_reg(struct kt_remote *server, struct kt_scan *args)
{
	uint8_t value[KT_REMOTE_MAX_REG_SIZE];
	struct kt_remote_reg reg;

	if (!kt_remote_find_reg(server->machine, kt_scan_number(args), &reg))
		return KT_REQUEST_ERROR;
	kt_scan_expect(args, "=");
	kt_scan_hex(args, value, reg.size);
	return kt_request_ok_if(kt_scan_done(args) && kt_request_select(server) &&
				server->ops->copy_reg(server->context, &reg, value, true));
}

size_t kt_request_read(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_range range = kt_scan_range(args);
	size_t room = server->reply.size / 2 - 1;

	if (server->has_erred && room > KT_WARY_REPLY / 2)
		room = KT_WARY_REPLY / 2;
	server->least_reply = 2;
	return kt_scan_done(args)
		       ? server->ops->read(server->context, range.address, server->in.packet.data,
					   range.len < room ? (size_t)range.len : room)
		       : 0;
}

enum kt_request_result kt_request_read_memory(struct kt_remote *server, struct kt_scan *args)
{
	size_t got = kt_request_read(server, args);

	kt_packet_put_hex(&server->reply, server->in.packet.data, got);
	return got ? KT_REQUEST_DATA : KT_REQUEST_ERROR;
}

enum kt_request_result kt_request_write_memory(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_range range = kt_scan_range(args);
	char *bytes = server->reply.data; /* unused until the result is known */
	size_t len = (size_t)range.len;

	if (range.len > server->reply.size)
		return KT_REQUEST_ERROR;
	kt_scan_expect(args, ":");
	kt_scan_hex(args, bytes, len);
	return kt_request_ok_if(kt_scan_done(args) &&
				server->ops->write(server->context, range.address, bytes, len) ==
					len);
}

static enum kt_request_result breakpoint(struct kt_remote *server, struct kt_scan *args,
					 bool insert)
{
	struct kt_range site = kt_scan_range(args);

	return kt_request_ok_if(
		kt_scan_done(args) && site.len <= UINT8_MAX &&
		server->ops->breakpoint(server->context, site.address, (unsigned)site.len, insert));
}

enum kt_request_result kt_request_insert_breakpoint(struct kt_remote *server, struct kt_scan *args)
{
	return breakpoint(server, args, true);
}

enum kt_request_result kt_request_remove_breakpoint(struct kt_remote *server, struct kt_scan *args)
{
	return breakpoint(server, args, false);
}
