// A program whose names have scopes. It crashes in a member function, through an inlined one.
namespace net {
namespace tcp {
struct Socket {
	int port;
	static long opened;
	void close(int *nowhere) const;
};

long Socket::opened = 7;
Socket listener = { 443 };
int retries = 3;

enum class State { closed, open = 5 };

class Timer {
public:
	struct Tick {
		short count;
	} last;
	State state;
} timer = { { 9 }, State::open };
} // namespace tcp

int retries = 4;

struct Socket {
	long family, port;
} raw;

namespace {
volatile short hidden = 5;
}

inline __attribute__((always_inline)) void poke(int *at)
{
	*at = hidden;
}

int twice(int number)
{
	return 2 * number;
}

long twice(long number)
{
	return 2 * number;
}
} // namespace net

long retries = 6;

__attribute__((noinline)) void net::tcp::Socket::close(int *nowhere) const
{
	poke(nowhere);
}

int main()
{
	net::tcp::listener.close(nullptr);
}
