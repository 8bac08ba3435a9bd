add_executable(sdfuse main.cpp parse.cpp commands.cpp progress.cpp signals.cpp terminal.cpp)
target_link_libraries(sdfuse PRIVATE sdfuse_flags sdfuse_api CLI11::CLI11 fmt::fmt Threads::Threads)
