// Cases that share a device which is slow to open.

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <deque>
#include <thread>

class Device {
 public:
  static Device& get() {
    static Device device;
    return device;
  }

  bool submit(int job) {
    if (jobs.size() == depth) return false;
    jobs.push_back(job);
    return true;
  }

  std::size_t depth = 64;
  std::deque<int> jobs;

 private:
  Device() {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    if (const char* wanted = std::getenv("QUEUE_DEPTH")) depth = std::atoi(wanted);
  }
};

struct Queue : testing::Test {
  void TearDown() override { device.jobs.clear(); }
  Device& device = Device::get();
};

TEST_F(Queue, KeepsTheOrder) {
  device.submit(1);
  device.submit(2);
  EXPECT_EQ(device.jobs, (std::deque<int>{1, 2}));
}

TEST_F(Queue, RefusesAJobWhenFull) {
  for (std::size_t job = 0; job < device.depth; job++) ASSERT_TRUE(device.submit(0));
  EXPECT_FALSE(device.submit(0));
}

TEST(Peers, ShareAQueue) {
  if (!std::getenv("SECOND_DEVICE")) GTEST_SKIP() << "there is only one device";
  EXPECT_TRUE(Device::get().submit(1));
}
