// Writes down what the server was given and what it answered, so that examples/same_targets.rs can
// give Slackline's own server the same. A game needs none of this.
#pragma once

#include <fstream>
#include <string>

#include "game.hpp"

class Trace {
public:
    // With no path it writes nothing.
    Trace(const std::string& path, const SlacklineTiming& timing) : out(path) {
        if (!path.empty() && !out) {
            throw std::runtime_error("cannot write " + path);
        }
        out << "timing " << timing.quantum_us << ' ' << timing.tick_us << '\n';
    }

    void policy(size_t index, int64_t now, SlacklinePlayer* player) {
        SlacklineAssignment given;
        call(slackline_player_assignment, player, &given);
        out << "policy " << index << ' ' << now << ' ' << given.policy << '\n';
    }

    void packet(int64_t arrival, const Datagram& datagram) {
        const SlacklinePacket& p = datagram.packet;
        out << (p.flags & unsigned{SLACKLINE_PACKET_PROBE} ? "probe " : "commands ") << datagram.player << ' '
            << arrival << ' ' << p.epoch << ' ' << p.sent_us << ' ' << p.sequence << ' ' << p.offset_us << ' '
            << p.first;
        for (const SlacklineStamp& stamp : datagram.stamps) {
            out << ' ' << stamp.made_with_us;
        }
        out << '\n';
    }

    void tick(size_t index, int64_t now, SlacklinePlayer* player, const SlacklineTick& tick) {
        if (tick.reassigned) {
            policy(index, now, player);
        }
        out << "tick " << index << ' ' << now << ' ' << tick.step_count;
        if (tick.has_update) {
            out << ' ' << tick.update.target_us << ' ' << tick.update.wanted;
        }
        out << '\n';
    }

private:
    std::ofstream out;
};
