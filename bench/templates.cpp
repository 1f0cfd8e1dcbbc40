// Work for a compiler, whose stacks are deep while it instantiates templates.
#include <iostream>
#include <map>
#include <regex>
#include <string>

int main()
{
    std::map<std::string, int> counts;
    const std::regex word("[a-z]+");
    for (std::string line; std::getline(std::cin, line);)
        for (std::sregex_iterator at(line.begin(), line.end(), word), end; at != end; ++at)
            counts[at->str()]++;
    for (const auto &entry : counts)
        std::cout << entry.first << ' ' << entry.second << '\n';
}
