"""Rate limits: sliding windows for each token, enforced only with `rate_limits`."""

import math
from collections import deque

from .. import Refusal

PER_HOUR, PER_MINUTE, KEY_LISTS_PER_MINUTE = 5000, 250, 10


class Limits:
    def _window(self, request, account, name, seconds):
        times = account.extra["calls"].setdefault((request.bearer, name), deque())
        while times and times[0] <= self.now() - seconds:
            times.popleft()
        return times

    def _count_in_minute(self, times, limit):
        if len(times) >= limit:
            wait = math.ceil(times[0] + 60 - self.now())
            raise Refusal(429, self.throttled[2], headers={"retry-after": wait})
        times.append(self.now())

    def count_call(self, request, account):
        if self.rate_limits:
            hour = self._window(request, account, "hour", 3600)
            if len(hour) >= PER_HOUR:
                raise Refusal(429, self.throttled[2])  # this limit sends no retry-after
            self._count_in_minute(self._window(request, account, "minute", 60), PER_MINUTE)
            hour.append(self.now())

    def count_key_list(self, request):
        if self.rate_limits:
            times = self._window(request, request.account, "keys", 60)
            self._count_in_minute(times, KEY_LISTS_PER_MINUTE)

    def on_reply(self, request, reply):
        if self.rate_limits and (account := self.account_with("token", request.bearer)):
            hour = self._window(request, account, "hour", 3600)
            reply.headers.update({
                "ratelimit-limit": PER_HOUR, "ratelimit-remaining": PER_HOUR - len(hour),
                "ratelimit-reset": math.ceil((hour[0] if hour else self.now()) + 3600)})
