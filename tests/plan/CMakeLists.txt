include(../fake_cuda/environment.cmake)

hotloop_test(plan_profile profile.c ../api/support.c)
hotloop_test(plan_survey survey.c)

# It scripts the routes' times, so that the same choices are made on every machine.
hotloop_test(plan_auto auto.c ../api/support.c)
target_link_options(plan_auto PRIVATE -Wl,--wrap=hl_trial_time)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(command_test ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py)
set(environment HOTLOOP=$<TARGET_FILE:hotloop> PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli)
add_test(NAME plan_commands COMMAND ${command_test})
set_tests_properties(plan_commands PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900)

if(HOTLOOP_FAKE_GPU_ENVIRONMENT)
    add_dependencies(plan_auto fake_cuda)
    add_test(NAME plan_auto_fake_gpu COMMAND plan_auto)
    add_test(NAME plan_probe_fake_gpu COMMAND ${command_test} ProbeOnFakeGpu)
    set_tests_properties(plan_auto_fake_gpu plan_probe_fake_gpu PROPERTIES TIMEOUT 900 LABELS fake_gpu
        ENVIRONMENT "${environment};${HOTLOOP_FAKE_GPU_ENVIRONMENT}")
    if(HOTLOOP_SANITIZE)
        message(STATUS "The probe of the fake GPU is disabled: it takes minutes under sanitizers")
        set_tests_properties(plan_probe_fake_gpu PROPERTIES DISABLED ON)
    endif()
endif()
