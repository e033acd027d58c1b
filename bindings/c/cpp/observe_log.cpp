// Observes a game's own clients, with one call for each input. Here the inputs come from a log of
// player,tick,arrival_ms,slack_ms in order of arrival; in your server they come from the network.
//
//   observe_log TICK_US < log.csv
//
// It prints the server's metrics. With SLACKLINE_INGEST_URL and SLACKLINE_INGEST_TOKEN set, it
// sends rows too.

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>

#include "game.hpp"

namespace {

SlacklineServer* start(int64_t tick_us) {
    SlacklineTiming timing;
    call(slackline_timing_default, &timing);
    timing.quantum_us = timing.tick_us = tick_us;
    SlacklineServerOptions options{};
    options.size = sizeof options;
    options.name = "observe-example";
    options.timing = &timing;
    options.ingest_url = std::getenv("SLACKLINE_INGEST_URL");
    options.ingest_token = std::getenv("SLACKLINE_INGEST_TOKEN");
    options.data_folder = ".slackline";
    SlacklineServer* server = nullptr;
    call(slackline_server_start, &options, &server);
    return server;
}

SlacklineObserved* join(SlacklineServer* server, const std::string& id, int64_t now) {
    SlacklinePlayerInfo info{};
    info.size = sizeof info;
    info.id = id.c_str();
    SlacklineObserved* player = nullptr;
    // To steer, say here how the client obeys hints, and send it the hint that each input gives.
    call(slackline_observed_join, server, &info, nullptr, now, &player);
    return player;
}

int64_t micros(const std::string& milliseconds) { return std::llround(std::stod(milliseconds) * 1e3); }

// The metrics are counted on a background thread.
void wait_for_players(SlacklineServer* server, size_t count) {
    SlacklineCounts counts;
    for (call(slackline_server_counts, server, &counts); counts.players != count;
         call(slackline_server_counts, server, &counts)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
}

void observe(int64_t tick_us) {
    SlacklineServer* server = start(tick_us);
    std::map<std::string, SlacklineObserved*> players;
    std::string line;
    std::getline(std::cin, line);
    while (std::getline(std::cin, line)) {
        std::istringstream cells(line);
        const auto next = [&cells] {
            std::string cell;
            std::getline(cells, cell, ',');
            return cell;
        };
        const std::string id = next();
        const int64_t tick = std::stoll(next());
        const int64_t arrival = micros(next());
        const int64_t slack = micros(next());
        SlacklineObserved*& player = players[id];
        player = player != nullptr ? player : join(server, id, arrival);
        call(slackline_observed_input, player, arrival, tick, slack, nullptr);
    }
    wait_for_players(server, players.size());
    for (const auto& [id, player] : players) {
        slackline_observed_leave(player);
    }
    wait_for_players(server, 0);

    std::string metrics(size_t{1} << 20U, '\0');
    size_t length = 0;
    call(slackline_server_metrics, server, metrics.data(), metrics.size(), &length);
    std::cout << metrics.substr(0, length);
    slackline_server_stop(server, 3000, nullptr);
    for (SlacklineMessage warning; slackline_next_warning(&warning);) {
        std::cerr << "warning: " << warning.text << '\n';
    }
}

} // namespace

int main(int count, char** words) try {
    if (count != 2) {
        throw std::runtime_error("usage: observe_log TICK_US < log.csv");
    }
    observe(std::stoll(words[1]));
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
