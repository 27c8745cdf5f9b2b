apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000001
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '1'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:50.512Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA+1aWXPTyhJ+51eoVLfqcArHWPtSxUMSh5BAQiAbN4SH0UzLFtaGJDs4Lv/32z2SbTlgCHc795zryoOlWXr6+3qZ6VFm6gSKMspS1dc6ajFOj4TqqyPIK7WjlvBFNldRAtiq93R7R9N3dOtCM3xL90236+n6DY6spjmNKCtWyIny15+RwCDLRtiVZBPYuYMAewWUvIjySq6qnrARKFkKCh+ydICPoQKMD5VRlIoujY4GUFYkfMh0y/Y103Y10/QM3QwtM7CCMOiFDjMdRwMwe8w0TG4LptmapweMCdfmtq3rvAeOgYIFiiyyjAQ2ynWnLIlJ6WxccChbatc9vvq0BF5A9bs676g5K1giB+WsLO+yQjwYkLIEypxx4kNAyMYxMcLjcVlBgfPmxCcfAWmw/+pwR6NJjFcZddJDTQuqgNPGJc1RYxbsMJFE1DQosnGOCnxUyymKTPyEkeSSENQNbFwNIcVFWAVC/dRRh5kkEJUdoWXkAqhElsVXC9ujphOISZMSWAyESaC5PVPT3JA5hrBtD/llgoHm9XgoAu4FZo8LzbDc0DC8wDFsMPTAEbbVA9dzXVxiyMohSmIed7jLXG4KMBiAF4oQwEWjWabQmA2mwQ3dDTjazQlBC3QINd5jQc9yzMAjlymjAXFyOuXvnWJvdPGqfzScvL2w787Ld0dB374/9e614rh6c8Yub97lz5LSvbQujC/e19O+iF97ffv0cnjTe3bgJh8i7/7i4vPu9dn9vWne9HdfvFDnTwi2MlNLFhNT5unZ9Yl5tb+7f6jb5rV+8/K1/fLVpX10Rd4DXFp9tg2dn4cOy6PGyXyl6Xo+0W5TUtFX3tctt2kCFfpWxfzbVFEognxlgZpaWrB95Yeob9M6QKWgRYT6yoxY9pWyKqJ00FHqcPWVqhhDRyngyzgqQNTv89sUoyivJew0yuwPgY8UDCslzQRQj6KgcChQyKyAGr8vO8tOMydKw4LtaB2pna/8xrNURAThaRZ8Bl51lFv1PYbU9Fb9/bd5e7U3LID4wWoxtT1isZJwzeArS/IYujxLnhdZjAOQyfnaIifIr9Lwi1TFmLH8+llRVosIyONsmmA6KRedywSHfA6zvN3srwQqUr9ziIFS20aVFoMrbClkaip95eMtOrqo89cLHOWfZud8CGIcw636qQ3imkWVEmaFJAulxtm4qkU2L2uMtcB0HsLorACs0XTBorR6YIuK2lDyA+qZED/Tfb7uVNJ/SfbCUxtjsIo8pqV57bCbtY6zQZR2lASKAb7NZCgps5X/36p/m82Q5D1Wgm0+rWOku+j/XUHXUOfr/rFfAGKokcMd+VWFsdN4AcvzeLp0l9qfyXCzdrxPkJM6zvezNIwGJywnFZtIX9C3EPwNtnlHaQZWERSNB69Zv4/e1aiYxeKBikJ2rrHIpRoJyzcTiSxTKkAmNm72KXytdpbvf/Ydfz5/8vONTN+8kVm9rqW1NzLMJLSY/EF4IToAGQXVn6nkDXKvK1iKUSK3O8ixxcLH2otojgQsN4+cQC61Uyea3H9rexIGBglmDIwMbG+E92XbOZDyS8tgh8z1a7bKckjLYRRWOyXagg2gmfG9ri6HfBiWXV5G8pHS2A5lhDweY+iRRTlD2+FczEh32Rj9Mc5KWGQHTBOVIjIoMY1Ui2wHyqZUgXk8wxmlkmeiJAcvoBFK0wPMdSAzttySIQExxYUHEWZ0XIa1sintjpsWUcKoKCVNtJOQfzXKkgcFccZH2BiyuIR55y9sux1sx1gTqMzWjP/LZiwCsY2/v5jh/o+CDxuopql3QtqZ44yJXzPZ6vzastmy8adGo4POyk5UUSLlYZElK7110rvKHgBZMuVrBAPPPuOE3j6qu8QukssqZYCuhLwREcgumhkNJesbPBmnQlZsclxUNmczoQzQmFSonuIBU1rpLqqGKIMPs4jLyk7SqsTAJnS+z5LmsE9eQWPxhE+Cu6TkOEXmojAixXpUqcZxwPiIGKYz0LikwwkVbfLQFtTnkgVNyH2BxhHSOE1g6RRY9DDO8SAKa2G22Ui1IyzNc4qvK84XnBLvEcSidgY879M9yeJo3JW1XomVxMOaCSsIlMVCea6sDfiJckOjsPEDhf9gJ/sGbJkD7+LZFR2rgq58axeMjwKP+UIWKdIvOz8S3SovP24K5Zb0mQphKIlTV/3EBkwlQ40ASTfJpZO8evBlzOgyZMLi8RL6mn2s/7JD1dCpWG2h/lcRb4Zn/1PwmtJ2BfBcNvyin8kC+PssyJBa1msY+YA5BNq3tiuvWl3ktoE5C2C1uz0S2KraXGFbFsK/CG9R2n4f4arobkGZkFOsk0B19ONCSKq7GrlSuzVmma6kjqvBS103yF6bV8NtTa5htya2DeEuDFFvIH+AIZr7gUfYYelmmw2xHJLFQv2W/WX3o+hfjl6p+GPKlxMkQuT5U6cJxv7i3vjseO/M2rPtl29f7pq7h0dvri73XxkH9vG1LxzbQcacwAqMUIDDBYROoIWcGTr+WaDZjsENTYOeznuW7YUWd10Td2QrdHp6sPatwQ01FgruMpPZoWUbzOxpnuPYoRcy17Isk7tgcDAsy+Ourhk6GK6l2xaYwmG2RvteXsDk3/Otoflq4WpgW5btmAhR9LjdY0J3meN5LDBNXdNc03LBdgViMXXHZiGzgDsmM3W9Z3imtvxqUeZ9Z9y/O03L4/PAY9c4/uTZh7dfIuPi4M3Z8cvqXks/nx0Hk8HNO8Owv46RivLy4JjD9XnvudXXEvdwzzgZ7cZm7h1O3odhOd6/+85Xi929D/bNweXhzUnfPHp3fHyovzx8fXDz2rr8pa8W28ue7WXP9rJna8btZc/WcNvLnu1lz/ayZ3vZs73s2V72/Lkve24SbxpcX03ffNgbcuPUCIzjUcvDguTKFPva3d8/nN4L3ZveyH8L214CbS+BtpdA/8lLoPn8yT8AkBvuxYMsAAA=
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000002
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '2'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:50.608Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA7WW2XLiOBSG7+cpUr6aKZJGkiXZpqovoIGELKyhWTp9IVlH2Cw22GZLqt995ECH1PRUOjWVuQIfnw2+X7/9ZG0gScM4skr43ErWUUNZJWsGy8w6t1JYWSX73MrCBZgoQYRfYHJB2D22S4yUGPrEnLFJzPbLPCHNYJmXmY8b2JsAPl5ZpSfT82ckEs/tvgTgz86yAM6iWIGJz8IoHy7SFJLn8ZnI1qmJmLWiMJocQkkGqpy9sc6Pc2uZwMZkuBg4Y9yhjmQK+RwJRVzheJ6QlBKMXcpc4K5CRFLicKEFA9+hghKCbI/muwYiDfJZ1ENMSiQIp5piYIq5lGobu9IF36Zgg+lLNTCOCbGJsD2NtesqBUhKJ/91aTgxjYazm8vI8zrF7aTZFwV/PRb3qr/IVHW/umLdBsFJYxrHMKyOVpMofrxuT6NV8Xo4bE/Cy22r1h8UhBTdRqq8ZqN277V7cljefv5s/fjj6bco6dsovVcoDxDyZv/kebpjoGaByFH4caTCPPZnLKfgZ+dnD1YXhNo/WH+ZkmVeY5bJkjWYdmJrlb49WbE2lTn6szDSibh4JY1DF3O9EfM1HNOKP9N+fD8h/gAwR8SOlJoz6nqmheNoX3HKQXGECXOUSxRWDOda8TnxNALFbMUECM+W2GjMli+I77QIVju03ZHiZl5rYUbZvndTLJM58UaUj0W3A71LWu/NLifD8j7ct8JsNFDwZbvfpGRevezvb5L+uk9bnUWDrWbdrFyvvhcxez/iHOsFmCP3P5zYI/H3Hdhzy2zxVo73+lB/AKcjcUm1wynyXcKxbRzBmIVmCAARamOjDm3KMZVcODaysc08gaTpBJ6UkiKwX4gvynHtjtU9zu7b+8VdIG+8XTpo7XVaa47RYlCf7IBrWXaCfa1vZ7NBYb5bV92W17BX87h5F7rTYKTD2qZ6BbcCKllFz8rldxLnvyFuv2XQ5Bfc5IT7VkiY/wvueR7/j/6cr3Ni+QEEjixtxbmrseTc5mCKiIdc7Numg6lhmCjj71o6GntI2QwJ5hDfZxQc6XKbyhPLrSpOF+F1a9JkutVdtL8C66XVsY/QdDJyKh1dm/B6pRvv2tPxDl1tu4PAu51UCp3YbT3e+vWxKtRrV7o4D3B9q5NhEcVhZfJOls6bLDlyX7EMowyi7BeafiCiCaTPDnsg+xyO8y/rpRJZDvLor6VXG1mb/KAnkMbrxP9puekJevMggaM0Xqz43NIhzNVh3lJkOYsFZMIMEp+ehZJ+e7BgJxbLOXzy40UxiefwYH3PnyQ6gyT/y0EaTz8N//qyk227z3eOcvkAyEe5uA7WHuXCRZgL4RKPIMfzgQtfU+KZZ4hwlQ8uxdznRmkOSEdQx7dR7jUuEi9yocFQBP3FUi8fRdlpl+dbiONCWL2s7AetOW9X76+aPb+7WRYi3dq3e6sFLQR02TFvGmT3WCODSmEhqqNk1EO73tcOWt4l7peD2f8NRwkbx5sJAAA=
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000003
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '3'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:50.718Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA62SS2/aQBSF9/0V0WyBMDO2x2NLWaQlDxJClBZIIMliHtfYxNjGjxAH8d87BppKldqqUne+rzNH/s4GvUJeRGmCfNJGeZX0NfLRC2QlaqMCVsjnbVRGSzBdiinrENqhzohYvkN9Bx+7hM/MZllnzUYORRXvLkvIrqFujkylQpHMoUD+42Y3ObTT5qPKtCihqeQCVIn8zU9H6JWYgRFNq1w1+kmqjUwbvURJY3NoSlMlYmcvSoJcdAjatlEQQaz372WiDM1wCaUwD4njWEiIi8cnBG9imcVwrNJlN09jeELPRksEJeRmfw0SbZ+3z22U5fBqGtwlgWczwTFhQnDqUex6CphQgU097XDBtQJuE6aYtLEL0hW2qyxsM9AcC6MdiqKxYgcECHM0AUdQxiyONXM8piSTgesqGmjhgcVdLDHX2AHtShuUp6VrMUxU8+eKaG6EbkeTh0K/nzmLO/b+djWY8Yi06nOLr6/pmfMt7dmTu4eKTrNQnd/T2/vLCR1m4eD0xmNWf4jpJOSMreqidT9Mpl9ENT+j88/zkxO0/bT5ayy8f4hFw7wDBtmvwdiHYWOEf3QOLAcNpaMyhKNkz/hAfEdvdyjKygA+RGuvLPIS9Gn5G0uOZzWWjI0/LO18bz+g/wdUB+ha6QBr5VmcW4wRKk2YqEtcCEwbuwpzEZjweBQUlZZUFrMEE0SoJnBKyA/oVxfVpddtjTI8Umk9Tdfv9apbT2cTe1C+JUtrfJnxxfrrwknUbNyL+pXEgUlJC88uFtdxnetgSO6unH6v+zJ+WDE1XsFFbw/9OxzSVIMMBAAA
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000004
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '4'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:50.81Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA+VVTVPqSBTdz694la0K/ZFPq1wggiCKMyLwwOeiPyGPkA6dREDL/z7dAdGZqXLewqpZzCrpe2+fnL7n9M2L8yR0HqvUOYXHji7TLndOnYXICufYycXKhMGxU8RLYcIIIP8EohPk3UN86qFTD9QC152a0mKb2Yq8EJndaB49sTUBvF85py8G9S2SkgrvRj2Jb2tBTWQRp/bDWUKYqLaQosxNwDBK43S2C+lC8EbxGZHXYyfT4smUcMYl4CzCYYh9HyIqIxcFMBDShEHAQEhk6MIICYYopgz7mPgEEkZCABmxnOYknxukyPU9HmKGfOmFIfIZlSiUyAXEw8yPRBAQQD0SRpIGTMrID1yKJQwwdiECOLDc45kBGsB23R+1tXY3XTGcym5nPPx5fw/L20Zr2I0bmRxNyht/PFne/fRmcBws60+XZWvTV/F0dNNxlRym47TRO9LxYHqth51us9eYnZ05r7+9/LuM8FMZQ/hBRUpykcSp+IeSbwmjzMOLs1Z6kSjCrbYzrUojskOyLDeFBzbOEzRLLXJVamaxucgStV2KtMjfZb84BPfmyDPjA5MpdCk+RKzD5ip7d5A1j9GcizzWtt4eXhC+rd4yxXdE34tPfEo9ySnj9GQh13pjoRS32TiVmpwg5/Xx9dH2jCQW0OGBjCJGeAQ8wACWlEfmAzCCEIIIEwKkixAUfhRF2CiODEsKgMQUE+7L0J5+78gv8NHekT4BLpDIM2UBMykspe9TKBDDJkMRosSnPoiQZCwELPQkAjT0meEquRd6B0cGOGlPk+nzGrr5SuF0PAu8u/FkFTQnf0AMJz01D/zZeBGO65q1+nAee7cQz+c8mz/XgWocRdTNi2VndImSo+YyuG/xVrNROdI28NuLk5PEXtjBaNr3rr53gsHkuj+56N11x27n0m3eDip3MKUrF/2vTVzNvmq7oVKoRGhSmM/vaO5mp7VqTbG8pjKR5vNYFrVY1fNCaTKzBzVhs0lpU9raxLlhZ9z89dfj9ZcGDvp1reK02LXtr0qxOUlne512P5EqrOxLmXFSVGemPwUr/nv5ZCySfUMzUthrmmeC1QqxNMIWolatbDMHIjGElX744YgNMVlRY2pZ10bxH86jwSWyEHoPbJpgFCsq8V6PP4P+4JgHLnjM7K4zg3HaVwM2F7xMxAf0F8f8CavGOe95242q+weAv5lqVZLEtpYk5eHodly+NXd06LmLPcdm9sPvC0bWfvgZCcwIpcL3oMddAZFFBS4mnodYGPGAAogD8xfnQSgARS6CkYy8kIiIGRbwMPzy/mU/Kcn983qUZe31+cWRGrfH368mv99dHeFOc3yk+sOktwlQZ1oH21G4eRpONnqV363a5+2r+W1+p68n+iJfBe3tEC97aqHP19Xw+xP1OqMEVgkAAA==
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000005
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '5'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:50.939Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA61TyXLTQBS88xXUXO0ks2lzVQ5xcFKxIQQcliTkMMuTrTCWxtLIYFz+d2Zkl0kVBVy46W2tntf9NmgFdVNUJRqQPqrb8kqjAfoK1qE+amDp06yPXLEAn6aYxkeEHtHolrBBRAcRPs4Yufetbm1DRw1Na7pRB3YCa59iPlJzUc6gQYOHTVfZp6vw0VotHIRIPoFyaLBBs7pqQ0lY2/jCgSFaER/6f1RtrcLvNFhTrRdQutD3tSgD+VeHpM+VYgGNFQp8xdUtPMv41mbuKexSPvoGEm37KC/A6B1XK9w8tFlQxw4W1nimx11UVhqmYDzhqn74guC78FU4VtXipK4MfEGPHlfkDuo9sF9CDX7c8yDb/t+gnZ+vhfMvbh406EKFqVOPMbiupmoOujXwDH2DIM+7xaFf9bCNbvsHgG7dAbcKjEbLVpiwWmHaw9O3j9vHPrI1rMLuFSgaS4gjEmkOhOY0SjBnIoqoSjOdSExYIlKskxSwpJySLM+iVECmYoGDUHPRhCcmCeOZxJpLJrDnAzKNhMZM85hLnGgaKSFJnJOEZUmCmRCJEipJMWNZmnEc3FTMPBBXUxh/4MO7q4tiNJ7NP2XT3qic9Iob+SQuryd26Ox0fFKObsY9hVfxedb2xGLFZ9/EZ9rWo957M6zE9PU7911P3pu3Te9ODN+dnqLti82/z4D/4wyyZ2cQPH4Epf7tEHbm3+zFYb+896ZawcudT/Y29o5Q0I0I13o77o9ohylqL+mZ+wOZhPNAxhP4S1PHeHvQ+z+otNdbappgJXKWM6C5VilkKVdZSjhIkuhcxVIoqZM4B0EhT3VGSQokEpLJSNL0oDf7/NFcGnK9Xp41RW5+3C5rbCd2PYzPz4flZWviNzcZPJ1cLU15e//jwqSXVn0qzq5Nmd/A2a1id5X6+GGuqunJ+IJfALvPX806vX8C0Xb1IfcEAAA=
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000006
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '6'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:51.124Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA32Oy07DMBBF93xF5W0LjR07sSOxKKI8yqMUQanYje1xGyhJSNxAQfw7Dg+xYzWaoztn7jtpsW7ysiAZHZB6U5xakpFHrDwZkAafAxYD4vMnDJhFLNmlbJeJGxpngmWC7lHG70PUb6su0XisusMwznAbAP/ZSPYerL+kgC/fHeS+58q651fYq8v1utx0bx/zoivxBxoPftN0aFMUebH8RrVHO/L/1foYkKrGNkS0ZWlkwMUuRuaskagkN0pSjpqm1plEg9E2TRwCQyetYlQiFaBjLTST4eMKmlUw0RgxkSkYYxMeC4gsOM5AGCUUBcW5olTJsFuqoohrx0ViJRjgCQA1nanJl0EkDhbn81ZEw9WxMidv4zE/HF1HiM3Mzdv7/kOblut0Xo2P7WT6cNSfXs5eJrdvbnJZybhu1evR3aKIr86Wi+kT1/rCRcPhdjTa3ycfO5/srqMe1QEAAA==
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000007
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '7'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:52.67Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA62US3PaSBSF9/MrXNpim36rRVUWQAaPIYFgiImTyqLVfRtkZEnoATgu//dpyQx4np5Fqlh0n7597+n6jnjytpAXUZp4HXzu5VVybbyOt4as9M69AjZOFudeGT2Akwki4gKTC8LnmHY4cb9LgdhXV1o+ZnVFUUJ2AYmpL7vlCB6dyA47r/PkOv+hJKrpuVBReWbT/KxcwVmexnFa1aPXUVIbOQlFqcqqcFKmigJeBqi8BNMt/9EZvsSkcebc/GvRwf7zuZflsHUlmAII6SutjWCUK2SUZURxHfAAq4CxAONAur3BAUIstIwLI5VWTCiFtXTzVqpYuU7IahyEliBjZWCRAm59qrgFo4W7Frq18QMrSehLay2RHPnCt4EUbhANbP3AaOkajRTeD3s/An69VsXd6s6y+w0fkPc03hR54pt4/zDu05VYi3sYTsYLzqfrJP2tvKK6q/Ry2F3QoNfyp5tWaVU6+ITI3aDXfffOe/7l6W34/hvwg7/A/xN4/jfw/AR+rqKkbKgnqYET8rLWXwN3vpIoWb5JvLYjX8P8CQgOMJlh2qeMW4oZIgqM8ZXF0j1f+CAMEogyG4DWLKA2sKGU1pdcKZcYiUyIjjBb8iNO92r73k7yYaWShyweTemDftxWg5m1n36V02gcrNpJ9qNPsw/+cHLT/nC38elo98XeJ5ziQTdDYQZksR73Q9OOu9P/D1P+N0z/FUvHAA4YXtPUK5UswVH59nQg28hpvagyo8oaZBregy5r6EdH3ha7gxyKtMp13b9mXpygj18icIhGlNhcXeAapY0gNi/zMlXWLIoM9GUTkuKb+7Ij7Yaazjid6RWYKobvro+yJeS1AbC2seKdzuuhzXuOl52yVXFVT95B6D0/fz9ZvT2+gDHm1SeHcP2ESBzCpYFQRC3XwJlRISfAfaGZphZzQqjGzZ7j0P0XyVAgRTABqnyBjKun4hiu3eRGtKp1Eo5ue4+3bRRX9Kq9uOrdbEy6Gorh7ouYI76chYBn6vPV6LMw4z66mS+gZfeLgfk6o5N9xrPKv+7L7XxwuzCsu2vC9TvlRhETJwYAAA==
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000008
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '8'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:52.756Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA61Sy27aQBTd9yui2QaSmbFnxoOUBSlNQ0jIA5o0RFnMEwzGGD/ABPHvHRuUVKrabCp54Xvuveee0TlbsDJpFi5i0EINkBZxV4MWmJkkBw2QmaWDeQPk4dw4GENMmwg3MRkir0Ww+04Y8UduNN8k1URqsiKqV3OT9MzGQcRVaiLisclA62Vbdw7wovopEi1yU1VyalQOWtsPSWCFXMORLopUVfzxQjuaBpiFcaWz70pXxaKWF8Y2FU0Edg1gQxPp/b1E5BPXzBKjTnIRxnn2oo0OlTuqW/3FQE2MLiLz6niEzU1aCTDW1lLAR786Wr/nfdkhKxEV1eW1kWC3e929NkCSmpVDlMEe9CxRhvhaSIINYVT5yrOIYOwpVNcESS1sICkUGGHjCUahdvMedeQTkVXCoSelT4z1mSAcWwYp4tpKiSDDHBMLiUctkx7mnHAhA2uhVspqrBxGGKzMCMeOaCA6+WIS3zxP/Vl3fXwlltnl4/BruXyeL9WUkPG88xDB7zYdpT8G5VqQ5H7xdh6i9jddqquRVjM6Ib3n69nFU8R4EQ4v0ri9PjsDuy/bT1OE4Scpor+lqIpI08T6jxzts7M9OEE+rB9Wxh7lE3MU7yNxCEhteL0o8iKrfKmTuGcWqXOxnf9FEoVBJcnJ+MdQrXv37vp/8OrgOoJUQN8a7VHOCOHItywICGNaUuRxhii3BAlqNSfY8118oJLShQdRK01A3l0fzgLtPzx59+PeLS/bq96sHGQs6o9vy+vj7lWng9d3pR1hfxq+bcbcv5VTcvN4Hs/VTyrXg/PyFG+6F9HydLNpX3be3JNu+u1x7fovemyiAzwEAAA=
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000009
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '9'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:52.827Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA+2UXU/jRhSG7/dXIF+1gt3O99iR9iIkdCFsYHeTOpCqF/NxxjFJbMcfgYDy3zs2FCJVor3oZSVbtt8558wrv4/9FGyhrNI8C3r4JCib7MIGvWAJRR2cBBVsgh7xep2uwcsEEfERk4+ETzHtceKPTyEK57603hVtRVVD0Tb6yyXsvCBenoLek5/6l5Kpbt5gobIEjuoFHBWqqu7z0vrFZZq1HgpVm0XXreqm8oI3l6VZ8iyVNdh+/Z6n/UlQlLD1JRgJhZgDS0UkOY8wczIMuZRWC0wjiUXkOFbC2YgTyhTByGiNLMPCaQi533GhqoWfpAVjUoYkDJFgNBLIMBQSATZiCAEVxJ9MEg1CRxRbx2XEGZfO+VkSaNR6TxM/aP3AmnO6vCuPZZyt4mH0danT1fWxK1WcnU7UdVxurpYXm/H2l7EeXW9Fkpei4puzu2Qze5hcTB4H5H4+lsWPYZOM0Ozh0l72+58/B/sPT/+cKHk/USIPEk2zGrL6b5maLjofy+9PL/l2ct7eNIVVNbRP+g5M3Ub/ainYYr9QQpU3pemIAVNCXb3lPumEF0iqQhnwal02cKC0fYu8eCNplSdp1kbuUljZZ1seoDYz70V9OsBLg8vLtuen561/9ppyNZSH0v6PN5Pxq3dGcLdSgVq1rgJEtTHYhQwMwZKEAgzilFJOUciZI4gqqqXFJKLUcSKVRR4bS6hmoKKQBK+M/gdkvTAqGKIRUkhoTcBQ7UBh5oupAmq40xq8Txw5R4mkXEgNVjkmtfeuteTuldFpGqNKNzMi1kX1bbXNf7vpN31TXIcCHX8ZDZMv8vHb7EeYprf59+TXmO7gDDPDJqfD022tZpvvqzt7b8bhVifpg5nY8Gw8SDpG2xd45MFRq/YTns4nt4Pp+GbqO0fji/NzMhsNR0M6PO9QMW1uvf+x/pdYz9fRTs/i3deb04WhV1TT0fIAcb2OmR3g+9ubq0dLot28+2u8g/t+/+FPmhDGBCUGAAA=
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000010
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '10'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:52.921Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA+1Uy27jNhTd5ysCrVo0GfNN0cAsHD9mktjOJHEcT4pZkOKl5TiyFD0c2IH/vZTsTg0UDbrosoAE6B7yvs49V+/BGvJika6CNj4L8mp1aYN2sISsDM6CAl6DNqFnQblIwMMEEXGOyTnhE0zbnPjnk8Lhk79abrL6Rg5F9dK4lpBdw8ZDwltRrFdzKIL27+/NyQFO648qs7qE2jLPEJVB+/2vkoI19gc+aFrlUR2/gCiHsvDgcrGqK71vAG+vdAJFpiPwaJlXcITUfrHPtYe89ZLOF6tgdxa4BbzYfVmZLmN/5GvRnzJdFG9pbr2HAZfmtc8v+9S/eky7EvJjaPdj96NmS7/U2QPFtYicFpwJKYxSkTNgGJLWEYUdUpZpa4hWHCgmJJShooQIiVxosGCS+hRZDuuaJIaoQhoJYwhE1DjQmCnOqAYacWcMkFBg5RwlknIhDVjtmDQCImMkdz5SrIu6r5BHIWCsIiMEwkRiJBHSykSICWaYoZwDQyF3zhEkNPZhIqOwVv7lltVjKBZzH2jA6ONo6GDcXb7xu/6XTCXzgZtT3lWz7aY3fh0N8/i6JY2Zdr7y7eSptXRXc6D9aZrA/E6ULXH/PJr1l5fTSZY9DNe93rrz9vlzsDupCTz1AtFeQe3gZnL7cPV1RPqz4e3jxaOcjru81+8OBl8aSUT1fI618r98P5LvU6I25nG6Gc4u4oiOqaFXyyMpm2TKbBe/fZ+Nt5aozVOnnoiX9W538i84Zh9zTPARxzWB57Cyf2N5z+y7j/wncui329B/WsZwetTagUHfeBQ33rqsPBeHYe3D67wE2yn/oa4QNbP3tXxwqSl+93Mj/4M9Omwk50gppixn0jJklCU0RDg00n87xCnRDqEw9FmMotbJkBv/kwABzhrqjPy5kUXy2+D5bru9Wd4m21FvMr2nsitj85BllqYdM0yTUX9xcZ0PL587ebf1Wn2fTVTn5ttrAqvkEmEOiZpfkBbLJ9mQ3YZVNeg18z/5A9AH69geBgAA
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000011
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '11'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:52.976Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA61TUW/aMBh836+o8lra2UlsJ0h9AAYdpbRdW7GNqQ92/DmEQJImBgqI/z4nMMi0qXuZFCn2+b7LWXfZWkvIiyhNrCZuWPki6UuracWQaathFfBqNW3SsHQ0BwPbyKYX2L6wyTN2msQ2z6VPx4ap11lJKDRk5Zx5DWBtAHbYWc2tEf2FJLyS6+TANZzpCZwlsDorQOsoCQtDiKOktMGzbLauFLheFAYw/hJD2UO5BtnS79jaNawsh6VhEIJ83/UlcZl0kfCl7XgIe4KZtULEsblCyPMowsJ3pGIeETZlQEFJ4ShRep7wYmKUsON5ygOiAs8sHQioBAQoCJSNuKuYoEwS4VMliQLXR5gFPpWBLZBwXZ/z0noUGqH+5rrP8X0UwdNseC7fWm0+zZywj1kfDR8eW6/L1MnW0667aadw+4m/xXevqjUb494tmwwC+twOevl0PP5yHRa30Wo478q0vbq6snYftv/OlL6fKauHGiUaEv1HrMGEJyGYVH5sDxFXcFougirZciemEOgy/aMla4nNQQ5FusiDUj9IExWFc57Vku9U2JBnh7YUGQ/AHOh8ATWkrNwkzU6VOnbIZK8imMm9v4zrSdWnaHSw0bC40pDv7ewaR4rkml/qyJycGCsQ5X2rOxkPuEav7J6YJ9s1zhw0r2Qrjydyre9/1f5tbn/d2vD+2rXBl93Lse//oaWHvjPGCQGHUcIDG4NDqS/Mz8IJ8nxCmcdYiTHMsMuYCwRjJJD5IqE+Uw6Xx77HfD6ao3s6uj+P/XNYJ/2QxXFXxmh2Mx8tZHc5eJ5uIiI+sw7uovh772kY38R32eDJ6fTyJR0+tPyIf/22efw4GCC7k4TtTlj1/SckNTEJxAQAAA==
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000012
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '12'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:53.027Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA61TwXLaMBC99ysyuoakliVZNjM5MEAaStMAgYTQyWFtrY0JGMcWEIbh3ysbAmSmaS892Xr7dvXW73lDlpjl8TwhVVoh2SJpKVIlL5hqUiE5vpKqLStExzM0sG3ZzgW1L2zRp6wq7KpglxaVI0PV67RgZJgvpmWrxrSNawNJcwrGkESYk+qvTVnZw/PiJcgQNBYnf4KBJtXNURJZUlMwQ+eLLCjmB/MkjKMZpLnBX+KkEFsvsVtIDZTADPMUAjQFnS3wBDHMfDx/JxUn1DpOopxsKySMcap2+lLQY1OFNH7Yy6gQCDVmOznbyoGiQMOljk3lyFihX+xb7mQ00BN6KffIPMo+4cxQQzm21HgkH7R+MvtD327dk+bd2ieNz9vnCkkzXBZGSBACmXQEBDZF5jieD6EFwnI94UhXygKTVFIuJUdBqeVbLkPheDJkUKw0hrz8HlRI6nJq24qFzAnAclgYqoDKgHkO8tCXgnpcAoIAzj1QSgVoSdtiFvMZL2ITR2ZQo0Fnj7X+TdB7GX6777eXg16Eb6ErZ2sVI6pB0xLf765Xw4eeU5su151stGoqa1rrdM4n7R+P7ddbR6WjOv8uE29OOzGdhPXo6opsv2z+nXf373m3T/NehPkCS18/Jn6X8o2Z/I7sU1cvXTjTYzxLcHV2Yuw+zpCm03U5AfQiLzJf/jy7KyAzDtb0H7XZl55TSDNyPuXs9W8P7v8Hz/buo/JlaDMPuMcwCDwRuhyERwNFucmS5SmUHDzbLx4O94UAXzLDQmo5LrCD++vJTWs5Gjud9YDWR50e7TRa51lLDu8GX129bvTHNu1Kk/GMd3nUO2cDFU3gqXk7fGI4mHXv51bv4Y1d/2TNjIvwbpLBqtEt3f8NDZ3LB+4EAAA=
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000013
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '13'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:53.06Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA62SzVLbMBSF930KxlsCSLKlWJlhQUj4C20IECh0uriSrhJDYju2EloyvHtlk4Jn2qGbrjQ+9/P1sc5ZByssyiRLgw5tBcUyPTVBJ3jE3AWtoMRF0GGyFbhkjl5mhIkdynYYv6Zhh7MOD3dJJO896n7mFVE6zKsX/THAn16IN09BZ+23/lZSqPf1cIYOt9wUt7KZ2SrRuSSdlB54TNLKh6mBegW4ZekV7zD1zKtUODQH7iNjL60gL3DlETSqbVkoIZIhai25jSPgkmpDI05iIg22I5BMVYeIFOeg2qGnkBIRQ+i/OIVyWn0MVEgobwsDxNgopkAFZVITTq0SWjFqrR8pTkwELGLayDaLhbAGlSCWVN6TiV9kxyK/Y9lZ3p11Z4/x08nBNL7UcJXcnP04M0fHxfxu8TUfqq7gq9FiOvwxBG9lTPvRaO+23x8fH16DeCbh+PTEWJW4i4tb2xvt7wcvn9b/jDUkH8cqGqkmqcPU/ZGrnkI6QZ/Kt/Um41rO8mZymXpA7ar43xwFK+oHBZbZstDVfp2lNpnMIW9Ef1hrnyHf1KXMQaMfuGKJDaXq3DTL3ztVoEsKD/rkbYIz82ovB1dFB3lys3HRChTarMBXOy+tN8aAg12XYNFEfD2bTO2xMX4324Dm6KBeVjtr0O8W/86+/ljjhfoPX76/39nN21VGjNWTTcv/Qzc3LddtLYVAIjmEAEC40IIaHhEmgVkpbUSQhBZiRpSI26CUomC4NVS0Y6n1W8vFw3U+786kHbKL3mJwOemdj7oZz+JBn5BLksBycvS82h73Rp+fH6gdF8svpzfnR3u4LQf8Kn2A7Pxo0R+M0y97vePuEGf3i6fuU93yXzE8MiK9BAAA
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000014
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '14'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"unfinished","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:53.154Z","changes":0}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA62TzXLaMBSF932KjLchrSRLssVMFuAwaUISGkhSSCcLyboG82O7toAwDO9e2RDizrTppjvr3KOrI99PW2cFeRGnidPEDSdfJlfaaTozyIzTcAr46TRdq5t4AVYmiPAzTM4Ie8Buk5Emcz9jVzxbq9lkpSOHYjmvthrIurCxkm9X4UQmYyic5o9tVTnIafmhYQ4GypWaQmic5vY9krPCtmCbpss8LPuHaRLF44XMCqvP4qQMG1TarcyslMgFFJkMwRZMvoSaYp3FJH0zVVlNnFvjruFEMcz1Pl4mzcQWZRY/HVI0HAVRmsM+zq5x9Ghp5GcTQ163pHNd91QZa+X3sDXTAoysmlXJau73iH/27i9W21DdcPeye2k4WQ6r8o95oeAckGDSlVIixkOONaOICEkiISKKALmR9AlS3PekUgpLzSKNueeLMLTdJ7IoTxaIA5FYhC7H1KNc+1oTTRkCrkMsKI8iamnQnBLFqELID5liEedEKWCEllTE4zJk16SpUmt3Orjhi9f1/aU0m866MwqY+42KBx70Rqs8Hma9YNjuFC1O219xF08vh9nFIi9IMv/+eJ2JTqs/2uBTHPDirttunZ87u0/bf+NMPsaZ0RrOJatnUE3wd6D3EG9t5zflANVFRfOJmcCJJeGkAGPiZFyj9Yh7YaRZFuWEqsexP0PmBnTL/CUcotVbs4E+MFU32B3n/x+mdpi/T7H0hIcwAy9ivieoJzGhrotChV3FPSp9JBlT2kURY5xSTEJFpecJDjJSx/krdroe9GAwHpHOePW66Bftu3zZ75FW8Hh/05oE/GomL7ze/Cn20bUvQ+HOMOvf9B+/jFLvduTyZHpq9KVuj+lQPj8P5ioO9vP/BRzjk97PBAAA
---
apiVersion: v1
kind: Secret
metadata:
  name: runbook-kept.000015
  namespace: runbook-system
  labels: {runbook.dev/run: kept}
  annotations:
    runbook.dev/part: '15'
    runbook.dev/piece: '1/1'
    runbook.dev/summary: '{"runId":"kept","runbook":"move-web","outcome":"succeeded","user":"lab-admin","ticket":"CHG-1","startedAt":"2026-12-25T13:52:48.922Z","updatedAt":"2026-12-25T13:52:53.268Z","changes":6}'
type: runbook.dev/journal
immutable: true
data:
  records.gz: H4sIAAAAAAACA02RS28aMRSF9/0Z3haq8dseKZsQIaqWIBQk0lZZ2J7rQGHGrucBCeK/15NWaTeW7vF3zzmWL2iA1O5Dg0o8QalvPleoRAeIHZqgFn6hktIJ6vY1ZJkUREwxmRK+wbTkpOT0ExHqe0a7lzgS0FR5GM/ygkLfufC22PbOAVQwXtZhgBaVPy7oFNLhGMwb+5xCHzNpYmwz9F4KDTiPCdrQJzdaVRCP4aWGphu5w36MQnfvYtYaU0MbjctpZZd6+E8Zq+xC/Avl6QQWXSfIp1DnSmjf+GSmBD3lB4V/Ah6FlDP+mOLrU96JCYbsoBg2UssCc5CeK6mZNJgwSgtnMbVCMqMKw7mtaOE5F4xh4iwzUmoBxtvcZWfaXXaShgqLvcTK00KBKIBpTDzkZa0ZobzyhbGMgNKKcsWxJ5Za76WjUAhOxw/bP2ejpsPz+XLQZ/fteCuqtF51y4eFjemrIMGc9Xa2lc0d21jjyGlxfx5mC8D3hs2XNfXbV73Sm3pY/3RfHm9Xj7Vp1OHh42x9c4OuH34D/5eLDS8CAAA=
