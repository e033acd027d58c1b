// A simulated player on a simulated link. `frame` is what a real client does.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <memory>
#include <random>

#include "game.hpp"

// Packets on their way to the server, by when they arrive.
using Uplink = std::multimap<int64_t, Datagram>;

class SimulatedPlayer {
public:
    SimulatedPlayer(size_t number, const SlacklineTiming& timing) : index(number), random(number) {
        SlacklineClient* made = nullptr;
        call(slackline_client_new, &timing, &made);
        client.reset(made);
    }

    bool is_on_console() const { return index % 2 == 0; }
    bool is_on_wifi() const { return index % 3 != 0; }

    // The server sends an update.
    void send(int64_t now, const SlacklineUpdate& update) {
        if (!is_lost()) {
            downlink.emplace(now + delay(now), update);
        }
    }

    // Runs the frames and deadlines up to `now`, on the server's clock.
    void run_until(int64_t now, Uplink& uplink) {
        for (int64_t at = 0; (at = std::min(next_frame, next_deadline)) <= now;) {
            frame(at, uplink);
            if (at == next_frame) {
                // About once a minute the player looks at another window for two seconds.
                next_frame += random() % 4000 == 0 ? 2'000'000 : is_on_console() ? 16'667 : 6'944;
            }
        }
    }

private:
    void frame(int64_t at, Uplink& uplink) {
        const int64_t now = at + clock_zero;
        for (; !downlink.empty() && downlink.begin()->first <= at; downlink.erase(downlink.begin())) {
            call(slackline_client_receive, client.get(), now, &downlink.begin()->second);
        }
        SlacklineFrame todo;
        call(slackline_client_advance, client.get(), now, &todo);
        next_deadline = std::max(todo.next_deadline_us - clock_zero, at + 1);
        if (!todo.has_packet) {
            return;
        }
        // The packet repeats every command that the server has not acknowledged; the last are new.
        Datagram datagram{index, todo.packet, {todo.stamps, todo.stamps + todo.packet.count}, {}};
        for (uint32_t nth = 0; nth < todo.packet.count; ++nth) {
            Command& command = history[static_cast<size_t>(todo.packet.first + nth) % history.size()];
            if (nth >= todo.packet.count - todo.made) {
                command = read_controls(at);
            }
            datagram.commands.push_back(command);
        }
        if (!is_lost()) {
            uplink.emplace(at + delay(at), std::move(datagram));
        }
    }

    Command read_controls(int64_t at) {
        return {static_cast<int8_t>(at / 400'000 % 3 - 1), random() % 100 == 0};
    }

    // Wi-Fi gets jitter, loss and a slow wave on top of its distance.
    int64_t delay(int64_t at) {
        const double wave = 12'000 * (1 + std::sin(static_cast<double>(at) / 150'000));
        const int64_t wifi = static_cast<int64_t>(wave) + static_cast<int64_t>(random() % 8'000);
        return 10'000 + static_cast<int64_t>(index % 7) * 5'000 + (is_on_wifi() ? wifi : 0);
    }

    bool is_lost() { return is_on_wifi() && random() % 100 == 0; }

    size_t index;
    std::mt19937_64 random;
    std::unique_ptr<SlacklineClient, void (*)(SlacklineClient*)> client{nullptr, slackline_client_free};
    // A client's clock has a zero of its own.
    int64_t clock_zero = static_cast<int64_t>(random() % 1'000'000'000);
    int64_t next_frame = static_cast<int64_t>(random() % 16'000);
    int64_t next_deadline = INT64_MAX;
    std::array<Command, SLACKLINE_MAX_COMMANDS + 1> history{};
    std::multimap<int64_t, SlacklineUpdate> downlink;
};
