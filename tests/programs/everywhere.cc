// An event in each place where C++ treats a static variable in a way of its own.
#include <kt/trace.h>

KT_TRACE_GROUP(cxx, 2, 1);

template <class T> struct Early {
	Early()
	{
		KT_TRACE(cxx, constructor, "%zu", sizeof(T));
	}
};

static Early<long> early;

inline void in_line(int number)
{
	KT_TRACE(cxx, in_line, "%d", number);
}

template <class T> void generic(T number)
{
	KT_TRACE_ENTRY(cxx, "%d", int(number));
	[&] { KT_TRACE(cxx, lambda, "%d", int(number)); }();
}

int main()
{
	in_line(1);
	generic(2);
	generic(3L);
	KT_TRACE(cxx, plain, "%s", "four");
}
