// libtally from C++: counters that close themselves, and a region that an exception ends.
// It prints 1,000 page faults, and the report at exit has 4 calls of "request".
//
//   c++ -std=c++17 guard.cpp -o guard $(pkg-config --cflags --libs tally) && ./guard
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <tally.h>

#include "pages.h"

namespace
{

class counter
{
  public:
    explicit counter(const std::string &event)
    {
        tally_options options{};
        options.size = sizeof options;
        options.flags = TALLY_STRICT; // no figure is an error, rather than a state to check
        tally_counters *opened = nullptr;
        tally_error error;
        if (tally_counters_open(event.c_str(), &options, &opened, &error) < 0)
            throw std::runtime_error(error.message);
        counters_.reset(opened);
    }

    double read() const
    {
        tally_value value;
        if (const int rc = tally_counters_read(counters_.get(), &value, 1); rc < 0)
            throw std::system_error(-rc, std::generic_category(), "tally_counters_read");
        return value.value;
    }

  private:
    std::unique_ptr<tally_counters, decltype(&tally_counters_close)> counters_{
        nullptr, tally_counters_close};
};

void serve(int request)
{
    const tally::region region("request");
    if (request % 2)
        throw std::invalid_argument("an odd request");
}

} // namespace

int main()
{
    try {
        const counter faults("page-faults:u");
        const pages memory = pages_map(1000);
        const double before = faults.read();
        pages_touch(memory);
        const double after = faults.read();
        std::cout << "page-faults " << after - before << '\n';
    } catch (const std::exception &failure) {
        std::cerr << failure.what() << '\n';
        return 1;
    }

    for (int request = 0; request < 4; request++) {
        try {
            serve(request);
        } catch (const std::invalid_argument &) {
            std::cout << "refused " << request << '\n';
        }
    }
}
