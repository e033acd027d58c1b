// The little that this example has of a game: a command, a packet, and a way to fail.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <vector>

#include "slackline.h"

// One quantum of input. Slackline copies it and never looks inside.
struct Command {
    int8_t move;
    bool jump;
};

// What a client sends. A real game writes these fields into packets of its own.
struct Datagram {
    size_t player;
    SlacklinePacket packet;
    std::vector<SlacklineStamp> stamps;
    std::vector<Command> commands;
};

// Calls a function of the library, and throws if that fails. A refused packet is the peer's doing,
// and no reason to stop.
template <typename Function, typename... Arguments> void call(Function function, Arguments... arguments) {
    SlacklineMessage error;
    const SlacklineStatus status = function(arguments..., &error);
    if (status != SLACKLINE_STATUS_OK && status != SLACKLINE_STATUS_REFUSED) {
        throw std::runtime_error(error.text);
    }
}
