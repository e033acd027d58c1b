// Runs a client on the client library alone, against a scripted server's updates.

#include <array>
#include <iostream>

#include "game.hpp"

int main() try {
    SlacklineTiming timing;
    call(slackline_timing_default, &timing);
    SlacklineClient* client = nullptr;
    call(slackline_client_new, &timing, &client);

    const std::array<Command, SLACKLINE_MAX_COMMANDS> commands{};
    std::array<uint8_t, 1200> bytes{};
    SlacklineFrame frame{};
    size_t length = 0;
    int64_t made = 0;
    for (int64_t tick = 0; tick <= 100; ++tick) {
        const int64_t now = tick * timing.tick_us;
        call(slackline_client_advance, client, now, &frame);
        call(slackline_client_encode, client, commands.data(), uint32_t{sizeof(Command)}, bytes.data(),
             bytes.size(), &length);
        made += frame.made;
        SlacklineUpdate update{tick, 80'000, frame.packet.first, frame.packet.epoch, 0, 16'000, 16'000};
        if (!frame.is_playing) {
            update.flags = SLACKLINE_UPDATE_START;
            update.target_us = 32'000;
        }
        call(slackline_client_receive, client, now, &update);
    }
    slackline_client_free(client);
    std::cout << made << " commands, and an offset of " << frame.offset_us << " us\n";
    // A command for each of 100 frames, and three more for the 48 ms that the clock gained.
    return made == 103 && frame.offset_us == 80'000 && length > 0 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
