// A game with a zstd of its own. It fails if it is given the one inside Slackline.

#include <array>
#include <iostream>

#include <zstd.h>

#include "game.hpp"

int main() try {
    SlacklineServerOptions options{};
    options.size = sizeof options;
    options.name = "own-zstd";
    SlacklineServer* server = nullptr;
    call(slackline_server_start, &options, &server);

    // A panic must still unwind inside the library, whose runtime is now hidden.
    SlacklinePlayerInfo info{};
    info.size = sizeof info;
    info.id = "ann";
    SlacklinePlayer* player = nullptr;
    call(slackline_player_join, server, &info, 0, &player);
    const bool is_caught = slackline_player_provoke_panic(player, nullptr) == SLACKLINE_STATUS_PANIC;
    slackline_player_leave(player);
    slackline_server_stop(server, 0, nullptr);

    std::array<char, 64> packed{};
    const size_t length = ZSTD_compress(packed.data(), packed.size(), "game", 4, 1);
    std::cout << "compiled for zstd " << ZSTD_VERSION_STRING << ", and running " << ZSTD_versionString()
              << '\n';
    return is_caught && !ZSTD_isError(length) && ZSTD_versionNumber() == ZSTD_VERSION_NUMBER ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
