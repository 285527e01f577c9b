cmake_minimum_required(VERSION 3.25)
project(exam LANGUAGES CXX)

find_package(gpserve REQUIRED)
add_executable(exam exam.cc)
target_link_libraries(exam PRIVATE gpserve::core)
