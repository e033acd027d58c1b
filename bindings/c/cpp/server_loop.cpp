// A game server's loop around Slackline. Its players are simulated, and their rows say so.
//
//   server_loop [--players N] [--seconds N] [--quantum-us N] [--tick-us N] [--experiments FILE]
//               [--data FOLDER] [--trace FILE] [--clock real|virtual]
//
// With SLACKLINE_INGEST_URL and SLACKLINE_INGEST_TOKEN set, it follows the fleet's experiments and
// sends rows. The virtual clock does not wait, and makes a tick late every few seconds.

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <thread>

#include "simulated_player.hpp"
#include "trace.hpp"

namespace {

using Flags = std::map<std::string, std::string>;

// A supervisor's SIGTERM must end the loop, not the process, or the open rows are lost.
volatile std::sig_atomic_t is_stopping = 0;

void ask_to_stop(int /*signal*/) { is_stopping = 1; }

struct Seat {
    SlacklinePlayer* player;
    SimulatedPlayer remote;
    int64_t position = 0;
    int64_t jumps = 0;
};

SlacklineServer* start(const Flags& flags, const SlacklineTiming& timing) {
    SlacklineServerOptions options{};
    options.size = sizeof options;
    options.name = "cpp-example";
    options.timing = &timing;
    options.command_bytes = sizeof(Command);
    options.ingest_url = std::getenv("SLACKLINE_INGEST_URL");
    options.ingest_token = std::getenv("SLACKLINE_INGEST_TOKEN");
    options.data_folder = flags.at("--data").c_str();
    const std::string& path = flags.at("--experiments");
    // An empty text says that this server is given its experiments, and follows no service's.
    options.experiments = path.empty() ? nullptr : "";
    SlacklineServer* server = nullptr;
    call(slackline_server_start, &options, &server);
    if (!path.empty()) {
        std::ifstream file(path, std::ios::binary);
        if (!file) {
            throw std::runtime_error("cannot read " + path);
        }
        const std::string bytes(std::istreambuf_iterator<char>(file), {});
        call(slackline_server_set_experiments, server, bytes.data(), bytes.size());
    }
    return server;
}

Seat join(SlacklineServer* server, size_t index, const SlacklineTiming& timing, int64_t now) {
    Seat seat{nullptr, SimulatedPlayer(index, timing)};
    const std::string id = "cpp-" + std::to_string(index);
    SlacklinePlayerInfo info{};
    info.size = sizeof info;
    info.id = id.c_str();
    info.platform = seat.remote.is_on_console() ? "console" : "pc";
    info.connection = seat.remote.is_on_wifi() ? "wifi" : "wired";
    info.simulated = 1;
    call(slackline_player_join, server, &info, now, &seat.player);
    return seat;
}

void receive(const Seat& seat, int64_t arrival, Datagram& datagram) {
    for (size_t nth = 0; nth < datagram.commands.size(); ++nth) {
        const Command& command = datagram.commands[nth];
        datagram.stamps[nth].action = static_cast<uint16_t>(command.move * 2 + command.jump);
    }
    call(slackline_player_receive, seat.player, arrival, &datagram.packet, datagram.stamps.data(),
         datagram.commands.data());
}

SlacklineTick simulate(Seat& seat, int64_t now) {
    SlacklineTick tick;
    call(slackline_player_tick, seat.player, now, &tick);
    for (uint32_t nth = 0; nth < tick.step_count; ++nth) {
        const SlacklineStep& step = tick.steps[nth];
        if (const auto* command = static_cast<const Command*>(step.command)) {
            seat.position += command->move;
            // A repeated command holds its keys, but does not tap again.
            seat.jumps += command->jump && step.source == SLACKLINE_SOURCE_PLAYER;
        }
    }
    if (tick.has_update) {
        seat.remote.send(now, tick.update);
    }
    return tick;
}

// Waits until the server's clock reads `due`, and says what it reads then.
int64_t wait_until(int64_t due, bool is_virtual) {
    using namespace std::chrono;
    if (is_virtual) {
        return due + (due % 7'000'000 < 20'000 ? 70'000 : 200);
    }
    static const auto zero = steady_clock::now();
    std::this_thread::sleep_until(zero + microseconds(due));
    return duration_cast<microseconds>(steady_clock::now() - zero).count();
}

void log_warnings() {
    for (SlacklineMessage warning; slackline_next_warning(&warning);) {
        std::cerr << "warning: " << warning.text << '\n';
    }
}

void serve(const Flags& flags) {
    if (slackline_abi_version() != SLACKLINE_ABI_VERSION) {
        throw std::runtime_error("the library is not the one that slackline.h came with");
    }
    SlacklineTiming timing;
    call(slackline_timing_default, &timing);
    timing.quantum_us = std::stoll(flags.at("--quantum-us"));
    timing.tick_us = std::stoll(flags.at("--tick-us"));
    const int64_t end = int64_t{std::stoi(flags.at("--seconds"))} * 1'000'000;
    const bool is_virtual = flags.at("--clock") == "virtual";
    SlacklineServer* server = start(flags, timing);
    Trace trace(flags.at("--trace"), timing);

    std::vector<Seat> seats;
    for (int left = std::stoi(flags.at("--players")); left > 0; --left) {
        seats.push_back(join(server, seats.size(), timing, 0));
        trace.policy(seats.size() - 1, 0, seats.back().player);
    }
    std::cout << seats.size() << " simulated players are playing.\n" << std::flush;

    Uplink uplink;
    for (int64_t now = 0; now < end && is_stopping == 0;) {
        const int64_t due = (now / timing.tick_us + 1) * timing.tick_us;
        now = wait_until(due, is_virtual);
        call(slackline_server_note_tick, server, now - due, 1U);
        for (Seat& seat : seats) {
            seat.remote.run_until(now, uplink);
        }
        for (; !uplink.empty() && uplink.begin()->first <= now; uplink.erase(uplink.begin())) {
            auto& [arrival, datagram] = *uplink.begin();
            receive(seats[datagram.player], arrival, datagram);
            trace.packet(arrival, datagram);
        }
        for (size_t index = 0; index < seats.size(); ++index) {
            trace.tick(index, now, seats[index].player, simulate(seats[index], now));
        }
        log_warnings();
    }

    for (const Seat& seat : seats) {
        slackline_player_leave(seat.player);
    }
    SlacklineCounts rows;
    slackline_server_stop(server, 3000, &rows);
    log_warnings();
    std::cout << "Rows: " << rows.produced << " produced, " << rows.stored << " stored, " << rows.waiting
              << " waiting, " << rows.dropped << " dropped.\n";
}

} // namespace

int main(int count, char** words) try {
    Flags flags{{"--players", "24"},    {"--seconds", "30"},      {"--quantum-us", "16667"},
                {"--tick-us", "16667"}, {"--data", ".slackline"}, {"--experiments", ""},
                {"--trace", ""},        {"--clock", "real"}};
    for (int nth = 1; nth < count; nth += 2) {
        if (flags.count(words[nth]) == 0 || nth + 1 == count) {
            throw std::runtime_error(std::string(words[nth]) +
                                     " is unknown or has no value; see server_loop.cpp");
        }
        flags[words[nth]] = words[nth + 1];
    }
    std::signal(SIGINT, ask_to_stop);
    std::signal(SIGTERM, ask_to_stop);
    serve(flags);
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
