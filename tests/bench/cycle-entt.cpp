/* The load `cycle` of tests/modules/loads.c, on EnTT. Prints the nanoseconds of each operation, from
 * the second cycle, when the registry has its memory. */
#include <chrono>
#include <cstdio>
#include <entt/entt.hpp>
#include <vector>

#include "../modules/loads.h"

struct Place {
    float x, y;
};
struct Pace {
    float x, y;
};
struct Life {
    int32_t left;
};

constexpr uint32_t count = 1000000;

template <typename Operation> static double time_each(Operation operation, uint32_t times = count)
{
    auto started = std::chrono::steady_clock::now();
    for (uint32_t i = 0; i < times; i++)
        operation(i);
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - started).count() / times;
}

int main()
{
    entt::registry registry;
    std::vector<entt::entity> ids(count);
    double nsec[5] = {}, sum = 0;
    for (int cycle = 0; cycle < 2; cycle++) {
        nsec[0] = time_each([&](uint32_t i) {
            ids[i] = registry.create();
            registry.emplace<Place>(ids[i], 0.0F, 0.0F);
            registry.emplace<Pace>(ids[i], 1.0F, 2.0F);
        });
        nsec[1] = time_each([&](uint32_t i) { sum += 1 + registry.get<Place>(ids[pick(i, count)]).x; },
                            count * GETS_EACH);
        nsec[2] = time_each([&](uint32_t i) { registry.emplace<Life>(ids[i], 0); });
        nsec[3] = time_each([&](uint32_t i) { registry.remove<Life>(ids[i]); });
        nsec[4] = time_each([&](uint32_t i) { registry.destroy(ids[i]); });
    }
    std::printf("[%.2f, %.2f, %.2f, %.2f, %.2f]\n", nsec[0], nsec[1], nsec[2], nsec[3], nsec[4]);
    return sum != 2.0 * count * GETS_EACH;
}
