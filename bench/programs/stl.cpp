// Indexes a text and searches the graph of its words, with containers, algorithms, virtual calls
// and exceptions.
#include "workload.h"
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <queue>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace {

using Words = std::vector<std::string_view>;

Words split_words(std::string_view text) {
    Words words;
    for (const auto *start = text.begin(); start != text.end();) {
        const auto *end = std::find_if(start, text.end(), [](char c) { return c <= ' '; });
        words.emplace_back(start, end - start);
        start = end == text.end() ? end : end + 1;
    }
    return words;
}

struct Analysis {
    virtual ~Analysis() = default;
    [[nodiscard]] virtual uint64_t compute_checksum(const Words &words) const = 0;
};

struct Frequencies final : Analysis {
    [[nodiscard]] uint64_t compute_checksum(const Words &words) const override {
        std::unordered_map<std::string, uint64_t> counts;
        for (auto word : words)
            counts[std::string(word)]++;
        std::vector<std::pair<std::string, uint64_t>> ranked(counts.begin(), counts.end());
        std::sort(ranked.begin(), ranked.end());
        std::stable_sort(ranked.begin(), ranked.end(),
                         [](const auto &a, const auto &b) { return a.second > b.second; });
        return std::accumulate(ranked.begin(), ranked.end(), uint64_t{0},
                               [](uint64_t sum, const auto &entry) {
                                   return mix_value(sum, entry.first.size() * entry.second);
                               });
    }
};

struct Anagrams final : Analysis {
    static std::string make_key(std::string_view word) {
        std::string key(word);
        std::sort(key.begin(), key.end());
        if (key.size() == 9 && key.front() > 'e')
            throw std::invalid_argument(key);
        return key;
    }

    [[nodiscard]] uint64_t compute_checksum(const Words &words) const override {
        std::map<std::string, std::set<std::string_view>> groups;
        uint64_t sum = 0;
        for (auto word : words) {
            try {
                groups[make_key(word)].insert(word);
            } catch (const std::invalid_argument &) {
                sum++;
            }
        }
        for (const auto &group : groups)
            sum = mix_value(sum, group.second.size());
        return sum;
    }
};

struct Distances final : Analysis {
    [[nodiscard]] uint64_t compute_checksum(const Words &words) const override {
        std::unordered_map<std::string_view, std::vector<std::string_view>> successors;
        for (size_t i = 1; i < words.size(); i++)
            successors[words[i - 1]].push_back(words[i]);

        using Step = std::pair<uint64_t, std::string_view>;
        std::priority_queue<Step, std::vector<Step>, std::greater<>> frontier;
        std::set<std::string_view> visited;
        uint64_t sum = 0;
        frontier.emplace(0, words.front());
        while (!frontier.empty()) {
            auto [distance, word] = frontier.top();
            frontier.pop();
            if (!visited.insert(word).second)
                continue;
            sum = mix_value(sum, distance);
            for (auto next : successors[word])
                frontier.emplace(distance + next.size(), next);
        }
        return sum;
    }
};

} // namespace

int main(int argc, char **argv) {
    const long repetitions = get_repetition_count(argc, argv);
    std::vector<char> text(static_cast<size_t>(get_scaled_amount(argc, argv, 1200000) / repetitions));
    fill_with_text(text.data(), text.size());
    const Words words = split_words({text.data(), text.size()});

    std::vector<std::unique_ptr<Analysis>> analyses;
    analyses.push_back(std::make_unique<Frequencies>());
    analyses.push_back(std::make_unique<Anagrams>());
    analyses.push_back(std::make_unique<Distances>());
    uint64_t checksum = 0;
    for (long repetition = 0; repetition < repetitions; repetition++)
        for (const auto &analysis : analyses)
            checksum = mix_value(checksum, analysis->compute_checksum(words));

    print_checksum(checksum);
    return 0;
}
